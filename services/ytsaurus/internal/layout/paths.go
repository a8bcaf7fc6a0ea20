package layout

// Where containers find their files.
const (
	// ConfigDir holds a server's finished config, and a job's ConfigMap.
	ConfigDir = "/config"
	// TemplateDir holds a server's ConfigMap, with its placeholders still in it.
	TemplateDir = "/config_template"
	// ClientConfig is the file that lets the yt command reach the masters directly.
	ClientConfig = "client.yson"

	CARootDir       = "/etc/ssl/certs"
	CARootFile      = "ca-certificates.crt"
	CABundleDir     = "/tls/ca_bundle"
	CABundleFile    = "ca.crt"
	BusSecretDir    = "/tls/bus_secret"
	BusClientDir    = "/tls/bus_client_secret"
	HTTPSSecretDir  = "/tls/https_secret"
	DefaultLogsPath = "/var/log"
)
