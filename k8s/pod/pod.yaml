apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      labels:
        app.kubernetes.io/name: inkmill
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9100"
    spec:
      serviceAccountName: inkmill
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: inkmill
          image: inkmill-cpu
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: redis, key: password}
            # KEDA reads this too, from its own namespace.
            - name: REDIS_ADDRESS
              value: redis.inkmill.svc:6379
            - name: INKMILL_BROKER
              value: redis://:$(REDIS_PASSWORD)@$(REDIS_ADDRESS)/0
          envFrom:
            - secretRef: {name: s3}
          ports:
            - {name: metrics, containerPort: 9100}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: scratch, emptyDir: {}}
