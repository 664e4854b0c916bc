#!/bin/sh
# The archive's entry point. It runs the Node and the build that were packed beside it.
case $0 in */*) here=${0%/*} ;; *) here=. ;; esac
unset GPUSCOPE_BUILD_DIR NODE_OPTIONS
exec "$here/node/node" "$here/test/gpu-check/main.js" "$@"
