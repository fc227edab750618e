# What examples/scheduler.py needs with --act.
apiVersion: v1
kind: ServiceAccount
metadata: {name: example-scheduler, namespace: schedbus}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: schedbus-example-scheduler}
rules:
  - {apiGroups: [""], resources: [pods/binding, pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: schedbus-example-scheduler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: schedbus-example-scheduler}
subjects:
  - {kind: ServiceAccount, name: example-scheduler, namespace: schedbus}
