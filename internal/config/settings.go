// Package config gathers the settings from all their sources, checks them, and
// remembers where each came from.
package config

import (
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/boots"
	"github.com/slurm-tfe/slurm-tfe/internal/hiera"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/yamlfile"
)

// Secret is text that must not be shown. Printing one shows a stand-in.
type Secret string

func (Secret) String() string { return "[redacted]" }

// GoString implements fmt.GoStringer.
func (s Secret) GoString() string { return s.String() }

// Settings holds the value of every setting.
type Settings struct {
	Token            Secret              `mapstructure:"token"`
	TokenFile        string              `mapstructure:"token_file"`
	Workspace        string              `mapstructure:"workspace"`
	PoolVariable     string              `mapstructure:"pool_variable"`
	APIURL           string              `mapstructure:"api_url"`
	ProxyURL         string              `mapstructure:"proxy_url"`
	HTTPSProxy       Secret              `mapstructure:"https_proxy"` // it can hold a password
	CAFile           string              `mapstructure:"ca_file"`
	AllowHTTP        bool                `mapstructure:"allow_http"`
	HieraFiles       []string            `mapstructure:"hiera_files"`
	EyamlKey         string              `mapstructure:"eyaml_key"`
	StateDir         string              `mapstructure:"state_dir"`
	LogFile          string              `mapstructure:"log_file"`
	LogLevel         string              `mapstructure:"log_level"`
	LogFormat        string              `mapstructure:"log_format"`
	SlurmBinDir      string              `mapstructure:"slurm_bin_dir"`
	PollInterval     time.Duration       `mapstructure:"poll_interval"`
	GiveUpAfter      time.Duration       `mapstructure:"give_up_after"`
	HoldOff          time.Duration       `mapstructure:"hold_off"`
	OrphanGrace      time.Duration       `mapstructure:"orphan_grace"`
	RunTimeout       time.Duration       `mapstructure:"run_timeout"`
	BootTimeout      boots.Timeout       `mapstructure:"boot_timeout"`
	ReplaceDeadAfter time.Duration       `mapstructure:"replace_dead_after"`
	PlanGuard        terraform.GuardMode `mapstructure:"plan_guard"`
	AllowChanges     []terraform.Pattern `mapstructure:"allow_changes"`
	KeepFailed       time.Duration       `mapstructure:"keep_failed"`
	Keep             []string            `mapstructure:"keep"`
	InstanceAddress  terraform.Address   `mapstructure:"instance_address"`
	ExtraTargets     []terraform.Address `mapstructure:"extra_targets"`
	MetricsFile      string              `mapstructure:"metrics_file"`
	SSHPort          int                 `mapstructure:"ssh_port"`
	NotifyEmail      []string            `mapstructure:"notify_email"` // see Config.Recipients
	NotifyURL        Secret              `mapstructure:"notify_url"`
	Warm             []orders.Standing   `mapstructure:"warm"`
	Prices           []Rate              `mapstructure:"prices"`
	Budget           float64             `mapstructure:"budget"`
}

// Key is the name of a setting in slurm-tfe.yaml.
type Key string

// The keys that other code names.
const (
	KeyToken        Key = "token"
	KeyTokenFile    Key = "token_file"
	KeyWorkspace    Key = "workspace"
	KeyPoolVariable Key = "pool_variable"
	KeyProxyURL     Key = "proxy_url"
	KeyHieraFiles   Key = "hiera_files"
	KeyEyamlKey     Key = "eyaml_key"
	KeyStateDir     Key = "state_dir"
	KeyLogFile      Key = "log_file"
	KeyOrphanGrace  Key = "orphan_grace"
	KeyNotifyEmail  Key = "notify_email"
	KeyNotifyURL    Key = "notify_url"
	KeyWarm         Key = "warm"
	KeyPrices       Key = "prices"
	KeyBudget       Key = "budget"
)

// Flag returns the name of the setting's flag.
func (k Key) Flag() string { return strings.ReplaceAll(string(k), "_", "-") }

// Env returns the setting's own name in the environment.
func (k Key) Env() string { return envPrefix + strings.ToUpper(string(k)) }

const envPrefix = "SLURM_TFE_"

// A spec describes one setting.
type spec struct {
	key       Key
	aliases   []string // other names in the environment
	hiera     hiera.Key
	fallback  string
	list      bool
	secret    bool // it has no flag, and its value is in no message
	path      bool // a relative value starts from the file that holds it
	hostlists bool // its values are hostlists, which have one limit together
	// check returns the value in its usual form, or says what is wrong with it.
	check func(string) (string, error)
	// read stores a setting that has a structure, and so can be only in the YAML file.
	read func(yamlfile.Entry, *Config) error
	help string
}

func (s spec) envNames() []string { return append([]string{s.key.Env()}, s.aliases...) }

var specs = []spec{
	{key: KeyToken, aliases: []string{"TFE_TOKEN"}, hiera: hiera.Token, secret: true, check: checkToken},
	{key: KeyTokenFile, path: true, help: "file that contains the API token"},
	{key: KeyWorkspace, aliases: []string{"TFE_WORKSPACE"}, hiera: hiera.Workspace, check: checkWorkspace,
		help: "workspace id"},
	{key: KeyPoolVariable, aliases: []string{"TFE_POOL_VAR", "TFE_VAR_POOL"}, hiera: hiera.PoolVariable,
		fallback: "pool", check: checkIdentifier, help: "name of the pool variable"},
	{key: "api_url", aliases: []string{"TFE_API_URL"}, fallback: "https://app.terraform.io/api/v2/", check: checkAPIURL,
		help: "base URL of the API"},
	{key: KeyProxyURL, aliases: []string{"TFE_PROXY_URL"}, hiera: hiera.ProxyURL, check: checkURL,
		help: "URL of a strict proxy, which replaces api_url"},
	{key: "https_proxy", aliases: []string{"HTTPS_PROXY", "https_proxy"}, secret: true},
	{key: "ca_file", path: true, help: "PEM file of more certificate authorities to trust"},
	{key: "allow_http", fallback: "false", check: checkBool, help: "allow plain http to hosts other than loopback"},
	{key: KeyHieraFiles, list: true, path: true, help: "hiera files to read"},
	{key: KeyEyamlKey, fallback: hiera.KeyFile, path: true, help: "eyaml private key"},
	{key: KeyStateDir, path: true, help: "folder of the journal"},
	{key: KeyLogFile, path: true, help: "log file"},
	{key: "log_level", aliases: []string{"AUTOSCALE_TFE_LOG_LEVEL"}, fallback: "info", check: checkLogLevel,
		help: "debug, info, warn or error"},
	{key: "log_format", fallback: "text", check: oneOf("text", "json"), help: "text or json"},
	{key: "slurm_bin_dir", path: true, help: "folder of sinfo, squeue and scontrol"},
	{key: "poll_interval", fallback: "3s", check: durationFrom(10 * time.Millisecond),
		help: "how often a run or a booting node is checked"},
	{key: "give_up_after", fallback: "10m", check: durationFrom(0),
		help: "how long a resume waits during an outage, or while the workspace is blocked"},
	{key: "hold_off", fallback: "5m", check: durationFrom(0),
		help: "how long a node stays drained after its first failure"},
	{key: KeyOrphanGrace, check: durationFrom(0), help: "how long reconcile waits before it destroys an unwanted VM"},
	{key: "run_timeout", fallback: "15m", check: durationFrom(0),
		help: "a run that finishes no resource for this long is cancelled"},
	{key: "boot_timeout", fallback: string(boots.Auto), check: checkBootTimeout,
		help: "how long a built VM may take to register, or auto"},
	{key: "replace_dead_after", fallback: "0s", check: durationFrom(0),
		help: "destroy the VM of a node that has not responded for this long"},
	{key: "plan_guard", fallback: "protect", check: oneOf("protect", "strict", "off"), help: "protect, strict or off"},
	{key: "allow_changes", list: true, check: checkPattern, help: "addresses, with *, whose changes are expected"},
	{key: "keep_failed", fallback: "0s", check: durationFrom(0),
		help: "how long one VM of each kind that failed to join is kept"},
	{key: "keep", list: true, hostlists: true, check: checkHostlist,
		help: "hostlist that is never destroyed"},
	{key: "instance_address", check: checkTemplate, help: "address of a node's instance, with {node}"},
	{key: "extra_targets", list: true, check: checkTarget, help: "more addresses to target for each node, with {node}"},
	{key: "metrics_file", path: true, help: "file for Prometheus metrics"},
	{key: "ssh_port", fallback: "22", check: checkPort, help: "port of the nodes' SSH servers"},
	{key: KeyNotifyEmail, list: true, check: checkEmail, help: "mail addresses that are told of problems"},
	{key: KeyNotifyURL, secret: true, check: checkWebhook},
	{key: KeyWarm, read: readWarm},
	{key: KeyPrices, read: readPrices},
	{key: KeyBudget, check: checkBudget, help: "cost of a calendar month above which you are notified"},
}

// Keys returns the key of every setting.
func Keys() []Key {
	keys := make([]Key, len(specs))
	for i, s := range specs {
		keys[i] = s.key
	}
	return keys
}
