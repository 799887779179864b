apiVersion: v2
name: cnpg-unstick
description: Says whether a CloudNativePG Cluster is all right, why not, and whether a change will go through
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [cloudnative-pg, postgresql]
