# @summary Shows slurm-tfe's messages on JupyterHub's pages. Include it on the hub's host.
#
# JupyterHub reads this file beside the jupyterhub_config.json that Magic Castle
# writes. The hub needs neither the package nor a token.
#
# @param ensure
#   With absent, remove the file. It follows that of the class slurm_tfe.
class slurm_tfe::jupyterhub (
  Enum['present', 'absent'] $ensure = slurm_tfe::parameter('ensure', 'present'),
) {
  file { '/etc/jupyterhub/jupyterhub_config.py':
    ensure  => $ensure,
    content => file('slurm_tfe/jupyterhub_config.py'),
    mode    => '0644',
  }

  File['/etc/jupyterhub/jupyterhub_config.py'] ~> Service <| title == 'jupyterhub' |>
}
