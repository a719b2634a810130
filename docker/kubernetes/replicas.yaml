apiVersion: apps/v1
kind: StatefulSet
metadata: { name: beamscribe }
spec:
  replicas: 2
  serviceName: beamscribe
  podManagementPolicy: Parallel
  selector: { matchLabels: { app: beamscribe } }
  template:
    metadata: { labels: { app: beamscribe } }
    spec:
      enableServiceLinks: false # They would define BEAMSCRIBE_ variables of their own.
      securityContext: { runAsNonRoot: true, fsGroup: 10001 }
      containers:
        - name: beamscribe
          image: beamscribe
          ports: [{ name: http, containerPort: 8000 }]
          env:
            - name: BEAMSCRIBE_SERVER__TOKEN
              valueFrom: { secretKeyRef: { name: beamscribe, key: token } }
            - name: BEAMSCRIBE_SERVER__HOSTS
              valueFrom: { secretKeyRef: { name: beamscribe, key: hosts } }
          resources:
            requests: { cpu: "2", memory: 2Gi }
            limits: { cpu: "2", memory: 3Gi }
          livenessProbe: { httpGet: { path: /healthz, port: http }, initialDelaySeconds: 20, timeoutSeconds: 5 }
          readinessProbe: { httpGet: { path: /readyz, port: http }, periodSeconds: 2 }
          volumeMounts: [{ name: data, mountPath: /data }]
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 5Gi } } }
---
# One service for each pod gives nginx an address that outlives the pod.
apiVersion: v1
kind: Service
metadata: { name: replica-1 }
spec:
  selector: { statefulset.kubernetes.io/pod-name: beamscribe-0 }
  ports: [{ port: 8000 }]
---
apiVersion: v1
kind: Service
metadata: { name: replica-2 }
spec:
  selector: { statefulset.kubernetes.io/pod-name: beamscribe-1 }
  ports: [{ port: 8000 }]
