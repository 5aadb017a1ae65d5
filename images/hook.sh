#!/bin/sh
# Checks a container as it starts. Use it in either way:
#   ENTRYPOINT ["/hook.sh"]                       it checks, then becomes the command
#   /opt/nvidia/entrypoint.d/90-envdoctor.sh      NVIDIA's entrypoint sources it, and goes on
# It stops the container only if something is required, even when envdoctor is missing or broken.

envdoctor_check() {
    case "${ENVDOCTOR_SKIP:-}" in 1 | true | yes | on) return ;; esac
    # As pid 1, a shell gets only the signals that it traps. `wait` lets a trap run during the check.
    trap 'exit 129' HUP
    trap 'exit 130' INT
    trap 'exit 131' QUIT
    trap 'exit 143' TERM
    envdoctor entrypoint --no-exec -- "$@" >&2 &
    wait $! && set -- 0 || set -- $?
    trap - HUP INT QUIT TERM
    [ "$1" = 0 ] && return
    [ -z "${ENVDOCTOR_REQUIRE:-}${ENVDOCTOR_IMPORT:-}${ENVDOCTOR_MODEL:-}${ENVDOCTOR_PLUGIN:-}" ] || exit "$1"
    echo "envdoctor: warning: the check ended with status $1. Starting the command anyway." >&2
}

envdoctor_check "$@"
unset -f envdoctor_check
# shellcheck disable=SC3028
if [ "${BASH_SOURCE:-$0}" = "$0" ]; then
    exec "$@"
fi
