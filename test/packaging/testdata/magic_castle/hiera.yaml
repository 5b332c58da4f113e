---
version: 5
hierarchy:
  - name: The user's data.yaml, then the site's defaults
    paths: [user_data.yaml, site.yaml]
