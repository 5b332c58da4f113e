# @summary Writes or removes the settings, the token and the way to node_exporter.
# @api private
class slurm_tfe::config {
  $present = $slurm_tfe::ensure == 'present'
  $user = $slurm_tfe::slurm_user
  $settings_file = "${slurm_tfe::config_dir}/slurm-tfe.yaml"
  $token_file = "${slurm_tfe::config_dir}/slurm-tfe.token"
  $metrics_dir = '/var/lib/slurm-tfe-metrics'
  $metrics_file = "${metrics_dir}/slurm-tfe.prom"
  $metrics_link = "${slurm_tfe::textfile_dir}/slurm-tfe.prom"

  if $present and $slurm_tfe::token {
    $token_settings = { 'token_file' => $token_file }

    file { $token_file:
      ensure    => file,
      owner     => $user,
      mode      => '0600',
      content   => Sensitive("${slurm_tfe::token.unwrap}\n"),
      show_diff => false,
      backup    => false,
      before    => File[$settings_file],
    }
  } else {
    $token_settings = {}

    # A token that someone else put there, and the settings name, is theirs.
    if $slurm_tfe::settings['token_file'] != $token_file {
      file { $token_file:
        ensure  => absent,
        backup  => false,
        require => File[$settings_file],
      }
    }
  }

  if $present and $slurm_tfe::metrics {
    $metrics_settings = { 'metrics_file' => $metrics_file }

    # The file is replaced by a rename, so the Slurm user needs a whole folder,
    # and node_exporter's is not for it to write.
    file { $metrics_dir:
      ensure => directory,
      owner  => $user,
      mode   => '0755',
      before => File[$settings_file],
    }

    # A standby controller writes no metrics, and node_exporter reports a link
    # that leads nowhere as an error.
    file { $metrics_file:
      ensure  => file,
      owner   => $user,
      mode    => '0644',
      replace => false,
    }

    file { $metrics_link:
      ensure  => link,
      target  => $metrics_file,
      require => File[$metrics_file],
    }
  } else {
    $metrics_settings = {}

    if $slurm_tfe::settings['metrics_file'] != $metrics_link {
      file { $metrics_link:
        ensure => absent,
      }
    }
    if $slurm_tfe::settings['metrics_file'] != $metrics_file {
      file { $metrics_dir:
        ensure => absent,
        force  => true,
        backup => false,
      }
    }
  }

  $secrets = {
    'https_proxy' => $slurm_tfe::https_proxy,
    'notify_url'  => $slurm_tfe::notify_url,
  }.filter |$key, $value| { $value =~ NotUndef }
  $secret_settings = Hash($secrets.map |$key, $value| { [$key, $value.unwrap] })
  $mode = if $secrets.empty { '0644' } else { '0600' }

  if $present {
    $settings = $slurm_tfe::settings + $token_settings + $metrics_settings + $secret_settings

    # No diff even without a secret of ours: the file that this replaces may hold one.
    file { $settings_file:
      ensure    => file,
      owner     => $user,
      mode      => $mode,
      content   => Sensitive(epp('slurm_tfe/slurm-tfe.yaml.epp', { 'settings' => $settings })),
      show_diff => false,
      backup    => false,
    }
  } else {
    file { $settings_file:
      ensure => absent,
      backup => false,
    }
  }
}
