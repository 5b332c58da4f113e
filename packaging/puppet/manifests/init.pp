# @summary Installs slurm-tfe on a Slurm controller: the package, its settings and its timer.
#
# With no token and no settings, the programs read Magic Castle's env.secrets.
# The class never edits slurm.conf, and declares neither the Slurm user, nor
# Slurm's folders, nor slurmctld. Where another class does, it orders itself
# around them. For a login node, use slurm_tfe::commands.
#
# @example On Magic Castle
#   class { 'slurm_tfe':
#     package_source => 'https://example.org/slurm-tfe-1.0.0-1.x86_64.rpm',
#   }
#
# @param ensure
#   With absent, remove the package, the timer and the files that this class
#   wrote. The journal and the log stay.
# @param package_source
#   The URL or path of an .rpm or .deb. The installed version follows it, up or
#   down. Without it, the package comes from the host's repositories.
# @param package_sha256
#   The SHA-256 that a download must have.
# @param package_version
#   The version to take from the repositories, when there is no package_source.
# @param token
#   The API token. It goes to a file of its own, which only the Slurm user reads.
# @param https_proxy
#   A web proxy's URL, which can contain a password.
# @param notify_url
#   A webhook that is notified of problems. Whoever has its URL can post to it.
# @param settings
#   The other keys of slurm-tfe.yaml.
# @param timer
#   Whether reconcile runs every minute. With settings.warm it always does, as
#   only reconcile starts a standing order.
# @param metrics
#   Whether to write metrics, and link them into textfile_dir.
# @param textfile_dir
#   The folder that node_exporter's textfile collector reads. It must exist.
# @param slurm_user
#   Slurm's SlurmUser.
# @param config_dir
#   The folder of slurm.conf. It must exist.
class slurm_tfe (
  Enum['present', 'absent']                               $ensure          = 'present',
  Optional[Slurm_tfe::Source]     $package_source  = undef,
  Optional[Pattern[/\A\h{64}\z/]] $package_sha256  = undef,
  String[1]                       $package_version = 'installed',
  Optional[Sensitive[String[1]]]  $token           = undef,
  Optional[Sensitive[String[1]]]  $https_proxy     = undef,
  Optional[Sensitive[String[1]]]  $notify_url      = undef,
  Slurm_tfe::Settings             $settings        = {},
  Boolean                         $timer           = true,
  Boolean                         $metrics         = false,
  Slurm_tfe::Path                 $textfile_dir    = '/var/lib/node_exporter',
  Pattern[/\A[\w.-]+\z/]          $slurm_user      = 'slurm',
  Slurm_tfe::Path                 $config_dir      = '/etc/slurm',
) {
  if $token and 'token_file' in $settings {
    fail('slurm_tfe: give token or settings.token_file, not both')
  }
  if $metrics and 'metrics_file' in $settings {
    fail('slurm_tfe: metrics chooses the file itself; remove settings.metrics_file, or turn metrics off')
  }

  contain slurm_tfe::commands
  contain slurm_tfe::config
  contain slurm_tfe::timer

  # A collector that matches nothing orders nothing, so none of these is required.
  if $ensure == 'present' {
    Class['slurm_tfe::commands'] -> Class['slurm_tfe::config'] -> Class['slurm_tfe::timer']

    # Without its programs, slurmctld turns power saving off or does not start. If the
    # install fails, the file that names them is not written either.
    Class['slurm_tfe::commands'] -> File <| title == "${config_dir}/slurm-addendum.conf" |>
    Class['slurm_tfe::config'] -> Service <| title == 'slurmctld' |>

    File <| title == "${config_dir}/env.secrets" |> -> Class['slurm_tfe::timer']
    Service <| title == 'slurmctld' |> -> Class['slurm_tfe::timer']

    # The package holds the alert rules.
    Class['slurm_tfe::commands'] -> Service <| title == 'prometheus' |>
  } else {
    Class['slurm_tfe::timer'] -> Class['slurm_tfe::commands'] -> Class['slurm_tfe::config']

    # The programs stay until slurmctld has stopped calling them.
    Service <| title == 'slurmctld' |> -> Class['slurm_tfe::commands']
  }
}
