# Settings of slurm-tfe. Copy this file beside slurm.conf, and uncomment what you
# need. On a Magic Castle controller you need none of it: the token and the
# workspace are read from env.secrets.
#
# A setting comes from the first source that has it: flag, environment (SLURM_TFE_<KEY>),
# this file, env.secrets, hiera, default. A relative path starts from this file's
# folder. The Slurm user must be able to read this file and those that it names.
# A value below is the default, unless its comment says "Example".

## The workspace

# The API token. Prefer token_file; with token, give this file mode 0600. Example:
#token: abc123.atlasv1.def456

# A file that contains only the token, on one line. Example:
#token_file: /etc/slurm/slurm-tfe.token

# The workspace's id, not its name. Required. Example:
#workspace: ws-AbCdEf1234567890

# The Terraform variable that lists the nodes that have a VM.
#pool_variable: pool

# A node's instance, with {node} for its name. By default it is discovered, which
# works for Magic Castle's modules. Example:
#instance_address: 'module.cluster.aws_instance.nodes["{node}"]'

# More resources to target with each node. Example:
#extra_targets: ['module.cluster.aws_volume_attachment.scratch["{node}"]']

## The network

# The API's base URL. If it has no path, /api/v2/ is added.
#api_url: https://app.terraform.io/api/v2/

# A strict proxy, which replaces api_url. Example:
#proxy_url: https://tfe-proxy.example.org/

# An ordinary web proxy. It may contain a user and a password. Example:
#https_proxy: http://proxy.example.org:3128

# More certificate authorities to trust, as PEM. Example:
#ca_file: /etc/pki/tls/certs/site-ca.pem

# Allow plain http to hosts other than loopback, which exposes the token.
#allow_http: false

## Hiera

# The files in which to look for tfe_token and tfe_workspace. By default they are
# Magic Castle's, where readable. Example:
#hiera_files: [/etc/puppetlabs/data/user_data.yaml]

# The key that decrypts their ENC[PKCS7,...] values.
#eyaml_key: /etc/puppetlabs/puppet/eyaml/private_key.pkcs7.pem

## The plan guard

# protect lets an unexpected change pass only if it creates something new. strict refuses
# any unexpected change. off applies plans without a check, and a strict proxy needs it.
#plan_guard: protect

# Resources whose changes are expected. A * stands for any text. With update: before an
# address, only updates in place are. Example:
#allow_changes: ['module.dns.*']

## Timing

# How often a run, or a node that is booting, is checked.
#poll_interval: 3s

# How long a resume waits during an outage, or while others block the workspace.
#give_up_after: 10m

# How long a node stays drained after a failure. It doubles, up to 1h, while
# failures repeat. 0s turns holds off.
#hold_off: 5m

# How long reconcile waits before it destroys a VM whose suspend was lost. By default it is
# Slurm's ResumeTimeout. Example:
#orphan_grace: 2h

# A run that finishes no resource for this long is cancelled. 0s turns this off.
#run_timeout: 15m

# How long a built VM may take to register. auto is three times its kind's median boot, and at
# least 10 minutes, once three boots are known. Each miss in a row doubles it.
# 0s leaves it to Slurm's ResumeTimeout.
#boot_timeout: auto

# Destroy the VM of a node that Slurm has set down as not responding, after this long, as for spot VMs.
# It spares a VM that answers on ssh_port, and a node that Slurm never suspends. 0s leaves it to SuspendTime.
#replace_dead_after: 0s

# Nodes that are never destroyed, such as one added by hand to bake an image. Example:
#keep: ['image1', 'gpu[1-2]']

# How long one VM of each kind that failed to join is kept, so that you can log in to it.
#keep_failed: 0s

## Warm nodes and prices

# Standing orders to have nodes up before jobs come. when is in the controller's time
# zone. With spare, only that many of the nodes are kept idle. Example:
#warm: [{nodes: 'gpu[1-4]', when: 'Mon-Fri 08:00-18:00'}, {nodes: 'node[1-40]', spare: 2}]

# An entry can also follow Slurm's reservations, and can have a term and holidays:
#   - {reservation: 'class*'}
#   - {nodes: 'gpu[1-4]', when: 'Tue,Thu 09:00-12:00', from: 2027-01-11, until: 2027-04-16, except: [2027-03-02]}

# What one node costs for an hour, in any one currency. Example:
#prices: {'gpu[1-4]': 3.06, 'node[1-40]': 0.19}

# You are notified when a calendar month's cost passes this, or is going to. It stops nothing. Example:
#budget: 2000

## Notifications

# The addresses or local users that are notified of problems, through sendmail. Example:
#notify_email: hpc@example.org

# A webhook, as Slack and Mattermost have. It is a secret, so give this file mode 0600. Example:
#notify_url: https://chat.example.org/hooks/abc123

## The controller

# The journal's folder. By default it is slurm-tfe in StateSaveLocation. Example:
#state_dir: /var/spool/slurm/slurm-tfe

# The log. By default it is slurm_resume.log beside SlurmctldLogFile, else syslog. Example:
#log_file: /var/log/slurm/slurm_resume.log

# debug, info, warn or error. debug also logs each request.
#log_level: info

# text or json.
#log_format: text

# The folder of sinfo, squeue and scontrol. By default they are looked for on PATH,
# then in /opt/software/slurm/bin and the usual places. Example:
#slurm_bin_dir: /opt/slurm/bin

# A file for Prometheus metrics, in a folder that the Slurm user can write. Example:
#metrics_file: /var/lib/slurm-tfe-metrics/slurm-tfe.prom

# The port of the nodes' SSH servers, for probe.
#ssh_port: 22
