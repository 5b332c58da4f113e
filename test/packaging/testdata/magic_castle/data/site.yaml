---
# With this merge, a tag in the user's data replaces the tag's whole list.
lookup_options:
  magic_castle::site::tags:
    merge: hash

magic_castle::site::tags:
  mgmt: [profile::slurm::controller]
  login: [profile::slurm::base]
  proxy: [profile::jupyterhub::hub]

terraform: {self: {tags: [mgmt]}}
