apiVersion: v1
kind: ConfigMap
metadata:
  name: settings # the SDK drops comments, and Topovar puts them back
data:
  greeting: hello
