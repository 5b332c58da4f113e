# @summary Installs only the package, as on a login node: no token, no settings and no timer.
#
# Its parameters follow those of the class slurm_tfe, which includes it.
#
# @param ensure
#   With absent, remove the package.
# @param source
#   The URL or path of an .rpm or .deb.
# @param sha256
#   The SHA-256 that a download must have.
# @param version
#   The version to take from the repositories, when there is no source.
class slurm_tfe::commands (
  Enum['present', 'absent']       $ensure  = slurm_tfe::parameter('ensure', 'present'),
  Optional[Slurm_tfe::Source]     $source  = slurm_tfe::parameter('package_source'),
  Optional[Pattern[/\A\h{64}\z/]] $sha256  = slurm_tfe::parameter('package_sha256'),
  String[1]                       $version = slurm_tfe::parameter('package_version', 'installed'),
) {
  if $sha256 and $source !~ Pattern[/\Ahttp/] {
    fail('slurm_tfe: package_sha256 checks a download, and package_source is not a URL')
  }

  $cache = '/var/cache/slurm-tfe'
  $format = $source ? {
    undef     => undef,
    /\.rpm\z/ => 'rpm',
    default   => 'deb',
  }

  if $ensure == 'present' and $source =~ Pattern[/\Ahttp/] {
    # Each URL is fetched once. A file resource would ask the server on every run,
    # and when that failed, Puppet would skip slurmctld too.
    $file = "${cache}/${sha256("${source} ${sha256}")[0, 16]}.${format}"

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
      environment => ["URL=${source}", "SUM=${sha256}", "FILE=${file}"],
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

  if $ensure == 'absent' {
    $wanted = 'absent'
  } elsif $source {
    $wanted = 'latest' # to rpm and dpkg, that is the version in the file
  } else {
    $wanted = $version
  }

  $provider = $format ? {
    'deb'   => 'dpkg',
    default => $format,
  }

  package { 'slurm-tfe':
    ensure   => $wanted,
    source   => $file,
    provider => $provider,
  }
}
