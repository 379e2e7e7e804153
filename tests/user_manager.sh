#!/bin/bash
# Usage, as root: user_manager.sh COMMAND...
# Runs COMMAND beside a throwaway `systemd --user`. The manager gets a cgroup, a /run and a PID
# namespace of its own, so it sees nothing of the machine's and leaves nothing behind.
set -eu
if [ -z "${DEMUR_TEST_CGROUP:-}" ]; then
  export DEMUR_TEST_CGROUP="$(findmnt -nt cgroup2 -o TARGET | head -1)/demur-test.$$"
  mkdir "$DEMUR_TEST_CGROUP"
  trap 'find "$DEMUR_TEST_CGROUP" -depth -type d -exec rmdir {} +' EXIT
  (
    echo $BASHPID >"$DEMUR_TEST_CGROUP/cgroup.procs"
    exec unshare --mount --cgroup --pid --fork --kill-child --mount-proc bash "$0" "$@"
  )
  exit
fi
mount --bind "$DEMUR_TEST_CGROUP" /sys/fs/cgroup
mount -t tmpfs -o mode=755 tmpfs /run
mkdir -p /run/systemd/system # how systemd knows that it booted the machine
export HOME=/run/home XDG_RUNTIME_DIR=/run/user/0
unset DEMUR_HOME DBUS_SESSION_BUS_ADDRESS XDG_CONFIG_HOME XDG_STATE_HOME XDG_CACHE_HOME
install -d -m 700 "$HOME" "$XDG_RUNTIME_DIR"
/lib/systemd/systemd --user --log-target=null &
for _ in $(seq 100); do
  systemctl --user is-active --quiet default.target 2>/dev/null && break
  sleep 0.1
done
"$@"
