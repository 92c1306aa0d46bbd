apiVersion: v1
kind: Namespace
metadata:
  name: example
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: upf
data:
  NODE_ID: example
  MAX_SESSIONS: "1000"
  LATENCY_PROFILE: medium
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: upf
spec:
  replicas: 1
  template:
    spec:
      containers:
        - name: upf
          image: images.example.com/vendory/upf:2.9.1
          envFrom:
            - configMapRef:
                name: upf
          ports:
            - {name: gtp-u, containerPort: 2152, protocol: UDP}
            - {name: pfcp, containerPort: 8805, protocol: UDP}
          resources:
            requests:
              cpu: "2"
              memory: 2Gi
          securityContext:
            capabilities:
              add: [NET_ADMIN] # for its tunnel interface
---
apiVersion: v1
kind: Service
metadata:
  name: upf
spec:
  ports:
    - {name: gtp-u, port: 2152, protocol: UDP}
    - {name: pfcp, port: 8805, protocol: UDP}
