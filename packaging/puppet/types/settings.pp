# @summary The keys of slurm-tfe.yaml, but for the two secrets, which are parameters of the class.
type Slurm_tfe::Settings = Struct[
  {
    Optional['token_file']       => Slurm_tfe::Path,
    Optional['workspace']        => Pattern[/\Aws-[A-Za-z0-9]+\z/],
    Optional['pool_variable']    => String[1],
    Optional['api_url']          => Pattern[/\Ahttps?:\/\/\S+\z/],
    Optional['proxy_url']        => Pattern[/\Ahttps?:\/\/\S+\z/],
    Optional['ca_file']          => Slurm_tfe::Path,
    Optional['allow_http']       => Boolean,
    Optional['hiera_files']      => Array[Slurm_tfe::Path],
    Optional['eyaml_key']        => Slurm_tfe::Path,
    Optional['state_dir']        => Slurm_tfe::Path,
    Optional['log_file']         => Slurm_tfe::Path,
    Optional['log_level']        => Enum['debug', 'info', 'warn', 'error'],
    Optional['log_format']       => Enum['text', 'json'],
    Optional['slurm_bin_dir']    => Slurm_tfe::Path,
    Optional['poll_interval']    => Slurm_tfe::Duration,
    Optional['give_up_after']    => Slurm_tfe::Duration,
    Optional['hold_off']         => Slurm_tfe::Duration,
    Optional['orphan_grace']     => Slurm_tfe::Duration,
    Optional['keep']             => Variant[String[1], Array[String[1]]],
    Optional['instance_address'] => Pattern[/\{node\}/],
    Optional['extra_targets']    => Array[String[1]],
    Optional['metrics_file']     => Slurm_tfe::Path,
    Optional['ssh_port']         => Integer[1, 65535],
  }
]
