# @summary Installs or removes the package.
# @api private
class slurm_tfe::package {
  $source = $slurm_tfe::package_source
  $cache = '/var/cache/slurm-tfe'
  $format = $source ? {
    undef     => undef,
    /\.rpm\z/ => 'rpm',
    default   => 'deb',
  }

  if $slurm_tfe::ensure == 'present' and $source =~ Pattern[/\Ahttp/] {
    # Each URL is fetched once. A file resource would ask the server on every run,
    # and when that failed, Puppet would skip slurmctld too.
    $file = "${cache}/${sha256("${source} ${slurm_tfe::package_sha256}")[0, 16]}.${format}"

    file { $cache:
      ensure => directory,
      owner  => 'root',
      mode   => '0755',
    }

    $download = @(SH)
      set -e
      curl --fail --silent --show-error --location --retry 3 --output download "$URL"
      [ -z "$SUM" ] || echo "$SUM  download" | sha256sum --check --quiet
      rm -f ./*.rpm ./*.deb
      mv download "$FILE"
      | SH

    exec { 'slurm_tfe download':
      command     => $download,
      provider    => shell,
      environment => ["URL=${source}", "SUM=${slurm_tfe::package_sha256}", "FILE=${file}"],
      path        => ['/usr/bin', '/bin'],
      cwd         => $cache,
      creates     => $file,
      require     => File[$cache],
      before      => Package['slurm-tfe'],
    }
  } else {
    $file = $source

    file { $cache:
      ensure => absent,
      force  => true,
      backup => false,
    }
  }

  if $slurm_tfe::ensure == 'absent' {
    $ensure = 'absent'
  } elsif $source {
    $ensure = 'latest' # to rpm and dpkg, that is the version in the file
  } else {
    $ensure = $slurm_tfe::package_version
  }

  $provider = $format ? {
    'deb'   => 'dpkg',
    default => $format,
  }

  package { 'slurm-tfe':
    ensure   => $ensure,
    source   => $file,
    provider => $provider,
  }
}
