"""A small made-up release of CloudNativePG: a CRD, the operator's rights and its Deployment."""

GROUP = "postgresql.cnpg.io"
OWN_RULES = [
    {"apiGroups": [GROUP], "resources": ["clusters", "clusters/finalizers"], "verbs": ["watch", "update"]},
]
NEW_RULE = {"apiGroups": [GROUP], "resources": ["widgets", "widgets/status"], "verbs": ["list", "watch"]}
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def mapping(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def crd(spec):
    version = {"name": "v1", "schema": {"openAPIV3Schema": mapping(spec=spec)}, "served": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"clusters.{GROUP}"},
        "spec": {"versions": [version]},
    }


def role(rules, name="cnpg-manager", *, bound_in=None, subject=None):
    """With its binding."""
    group = "rbac.authorization.k8s.io"
    binding = {
        "apiVersion": f"{group}/v1",
        "kind": "RoleBinding" if bound_in else "ClusterRoleBinding",
        "metadata": {"name": name} | ({"namespace": bound_in} if bound_in else {}),
        "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": name},
        "subjects": [
            subject or {"kind": "ServiceAccount", "namespace": "cnpg-system", "name": "cnpg-manager"}
        ],
    }
    return [
        {"apiVersion": f"{group}/v1", "kind": "ClusterRole", "metadata": {"name": name}, "rules": rules},
        binding,
    ]


def deployment(tag, **environment):
    image = f"registry.example/cloudnative-pg:{tag}"
    variables = [{"name": k, "value": v} for k, v in {"OPERATOR_IMAGE_NAME": image, **environment}.items()]
    pod = {
        "serviceAccountName": "cnpg-manager",
        "containers": [{"name": "manager", "image": image, "env": variables}],
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"namespace": "cnpg-system", "name": "cnpg-controller-manager"},
        "spec": {"template": {"spec": pod}},
    }


def release(tag="1.30.0", spec=None, rules=OWN_RULES):
    return [crd(spec or ANYTHING | mapping(instances={"type": "integer"})), *role(rules), deployment(tag)]
