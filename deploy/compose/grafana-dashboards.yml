apiVersion: 1
providers:
  - name: loadwatch
    folder: loadwatch
    type: file
    options: {path: /dashboards}
