# make images sets VERSION.
defaultFlags: [-trimpath, -buildvcs=false]
defaultLdflags: ["-s -w -X quintet.dev/shared/version.release={{.Env.VERSION}}"]
