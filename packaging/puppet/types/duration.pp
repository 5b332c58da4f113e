# @summary A duration with its units, such as 30s, 5m or 1h30m.
type Slurm_tfe::Duration = Pattern[/\A(\d+(\.\d+)?(ms|s|m|h))+\z/]
