# A stand-in for a Magic Castle controller. It has the titles of the resources
# that our module comes near, so declaring one of them again fails to compile.

class profile::slurm::base (String $config_addendum = '') {
  group { 'slurm': ensure => present }
  user { 'slurm': ensure => present }
  file { ['/etc/slurm', '/var/log/slurm', '/var/spool/slurm']: ensure => directory, owner => 'slurm' }
  file { '/etc/slurm/slurm.conf': content => "SlurmUser=slurm\ninclude /etc/slurm/slurm-addendum.conf\n" }
  file { '/etc/slurm/slurm-addendum.conf': content => "${config_addendum}\n" }
}

class profile::slurm::controller {
  contain profile::slurm::base

  file { '/var/lib/node_exporter': ensure => directory, owner => 'nobody', mode => '0775' }
  file { ['/usr/bin/slurm_resume', '/usr/bin/slurm_suspend', '/usr/bin/slurm_resume_fail']: content => "#!/bin/sh\n" }
  file { '/etc/slurm/env.secrets':
    owner   => 'slurm',
    mode    => '0600',
    content => "export TFE_TOKEN=castle.atlasv1.token\nexport TFE_WORKSPACE=ws-Castle\nexport TFE_VAR_POOL=pool\n",
  }
  service { 'slurmctld':
    ensure    => running,
    provider  => base,
    status    => 'test -e /run/slurmctld.active',
    start     => 'touch /run/slurmctld.active',
    restart   => 'touch /run/slurmctld.active',
    subscribe => File['/etc/slurm/slurm.conf', '/etc/slurm/slurm-addendum.conf'],
  }
}

class profile::jupyterhub::hub {
  file { '/etc/jupyterhub': ensure => directory }
  service { 'jupyterhub': ensure => running, provider => base, status => 'true', start => 'true', restart => 'true' }
}

# Our classes come last, so that only their own relationships can put them first.
$classes = lookup('terraform.self.tags').map |$tag| { lookup("magic_castle::site::tags.${tag}") }.flatten
$ours = $classes.filter |$name| { $name =~ /^slurm_tfe/ }
include($classes - $ours + $ours)
