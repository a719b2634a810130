apiVersion: apps/v1
kind: Deployment
metadata: { name: beamscribe-proxy }
spec:
  selector: { matchLabels: { app: beamscribe-proxy } }
  template:
    metadata: { labels: { app: beamscribe-proxy } }
    spec:
      containers:
        - name: nginx
          image: nginx:1.28-alpine
          ports: [{ containerPort: 8443 }]
          volumeMounts:
            - { name: config, mountPath: /etc/nginx/nginx.conf, subPath: nginx.conf }
            - { name: tls, mountPath: /etc/nginx/tls, readOnly: true }
      volumes:
        - { name: config, configMap: { name: beamscribe-nginx } }
        - { name: tls, secret: { secretName: beamscribe-tls } }
---
apiVersion: v1
kind: Service
metadata: { name: beamscribe-proxy }
spec:
  type: LoadBalancer
  selector: { app: beamscribe-proxy }
  ports: [{ port: 443, targetPort: 8443 }]
