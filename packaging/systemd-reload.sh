#!/bin/sh
# The timer is not enabled here: reconcile destroys VMs, so starting it is the
# administrator's choice.
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || :
fi
