# Set the image and the brokers. SASL passwords and the like go in a Secret named schedbus, as SCHEDBUS_* keys.
apiVersion: v1
kind: ConfigMap
metadata: {name: schedbus, namespace: schedbus}
data:
  SCHEDBUS_BOOTSTRAP: kafka.kafka.svc:9092
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: schedbus, namespace: schedbus}
spec:
  # The second takes over if the first dies. With more partitions, they share them.
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: schedbus}
  template:
    metadata:
      labels: {app.kubernetes.io/name: schedbus}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Time to commit and write a snapshot.
      terminationGracePeriodSeconds: 40
      containers:
        - name: service
          image: schedbus:0.1.0
          args: [run, --http-host=0.0.0.0, --http-port=9464]
          envFrom:
            - configMapRef: {name: schedbus}
            - secretRef: {name: schedbus, optional: true}
          ports:
            - {name: http, containerPort: 9464}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
