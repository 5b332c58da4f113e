# @summary An absolute path, on one line.
type Slurm_tfe::Path = Pattern[/\A\/[^\n]*\z/]
