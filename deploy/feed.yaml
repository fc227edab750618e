# Takes its brokers from the ConfigMap in service.yaml.
apiVersion: apps/v1
kind: Deployment
metadata: {name: schedbus-feed, namespace: schedbus}
spec:
  # One feed a cluster: a second one's listings would interleave with the first one's changes.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: schedbus-feed}
  template:
    metadata:
      labels: {app.kubernetes.io/name: schedbus-feed}
    spec:
      serviceAccountName: schedbus-feed
      enableServiceLinks: false
      containers:
        - name: feed
          image: schedbus:0.1.0
          args: [feed, kubernetes, --cluster=default, --config-namespace=yunikorn]
          envFrom:
            - configMapRef: {name: schedbus}
            - secretRef: {name: schedbus, optional: true}
          resources:
            requests: {cpu: 200m, memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
