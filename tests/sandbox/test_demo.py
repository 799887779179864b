def test_the_demo_shows_two_repairs_a_lost_node_and_a_backup_risk(cli):
    """Its controller is the one that users run: this is the whole repair with the real timings."""
    result = cli("demo")
    story = [
        "CloudNativePG and PostgreSQL are simulated",
        "Stalled: ConfigurationSplit (proven",
        "cnpg-unstick.io/repair=switchover",
        "SwitchingOver: Switching over to pg-2",
        "Succeeded: Done: evict pg-2, switch over to pg-2, evict pg-1",
        "Write pauses: 1. Most instances down at once: 1. Acknowledged bytes lost: 0",
        "Under CloudNativePG 1.30.0",
        "Stalled: OutdatedPodBroken (proven",
        "cnpg-unstick.io/repair=replicas",
        "Succeeded: Done: evict pg-3",
        "now run CloudNativePG 1.30.0. Write pauses: 0. Most instances down at once: 1",
        "NodeLost: Node node-3 is not ready",
        "Degraded Stalled: NodeLost (proven",
        "The volume of pg-3 can be used only on node-3",
        "Bring node node-3 back",
        "The owner brings the node back",
        "NoBaseBackup",
        "kubectl cnpg backup pg --method=barmanObjectStore",
    ]
    places = [result.words.find(part) for part in story]
    assert (result.status, -1 in places, sorted(places)) == (0, False, places), result.out
