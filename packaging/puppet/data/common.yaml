---
lookup_options:
  slurm_tfe::token:
    convert_to: Sensitive
  slurm_tfe::https_proxy:
    convert_to: Sensitive
  slurm_tfe::notify_url:
    convert_to: Sensitive
