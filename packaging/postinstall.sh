#!/bin/sh
# The package does not own this file, so no removal or downgrade takes it from
# under slurmctld. The rename leaves no moment without it.
install -m 755 /usr/libexec/slurm-tfe/prolog.sh /usr/bin/.slurm-tfe-prolog &&
	mv /usr/bin/.slurm-tfe-prolog /usr/bin/slurm-tfe-prolog || exit

# The timer is not enabled here: reconcile destroys VMs, so starting it is the
# administrator's choice.
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || :
	# The timer would start the follower's service within a minute. Starting it now
	# also replaces a follower that a command has started.
	if systemctl --quiet is-active slurm-tfe-reconcile.timer; then
		systemctl --no-block restart slurm-tfe-follower.service || :
	else
		systemctl --no-block try-restart slurm-tfe-follower.service || :
	fi
fi
