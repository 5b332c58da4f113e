# @summary The URL or path of an .rpm or .deb.
type Slurm_tfe::Source = Pattern[/\A(https?:\/\/|\/)\S+\.(rpm|deb)\z/]
