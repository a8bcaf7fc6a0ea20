# make images sets VERSION.
defaultFlags: [-trimpath, -buildvcs=false, -tags=grpcnotrace]
defaultLdflags: ["-s -w -X quintet.dev/shared/version.release={{.Env.VERSION}}"]
