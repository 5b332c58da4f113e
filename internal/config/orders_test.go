package config

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

const (
	webhookKey = "XYZ0123456789abcdef"
	webhook    = "https://chat.example/hooks/" + webhookKey
	week       = `warm:
  - nodes: gpu[1-4]
    when: Mon-Fri 08:00-18:00
  - nodes: node[1-40]
    spare: 2
keep_failed: 30m
notify_email: hpc@example.org
notify_url: ` + webhook + `
prices: {"gpu[1-4]": 3.06, node1: 0}
`
)

func shown(cfg *Config, key Key) string {
	for _, s := range cfg.Show() {
		if s.Key == key {
			return s.Value
		}
	}
	return ""
}

func TestSettingsWithAStructureSurviveTheFollowersPipe(t *testing.T) {
	cfg, err := load(t, files{yamlName: week}, nil)
	if err != nil || len(cfg.Warm) != 2 || !strings.HasSuffix(cfg.Warm[1].Where, "slurm-tfe.yaml:4") {
		t.Fatalf("got %+v, %v", cfg.Settings, err)
	}
	var received Config
	message, _ := json.Marshal(cfg)
	if err := json.Unmarshal(message, &received); err != nil || !reflect.DeepEqual(received.Settings, cfg.Settings) {
		t.Errorf("got %+v, %v", received.Settings, err)
	}
	if got := fmt.Sprint(received.Prices); got != "[gpu[1-4] 3.06 node1 0]" {
		t.Errorf("the prices are %s", got)
	}
}

func TestTheWebhookIsASecret(t *testing.T) {
	cfg, _ := load(t, files{yamlName: week}, nil)
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	AddFlags(flags)
	out := fmt.Sprintf("%v %+v %#v", cfg.Show(), cfg.Settings, cfg.Settings) +
		text.Hide(webhook+" has no route /hooks/"+webhookKey, cfg.Secrets()...)
	if cfg.NotifyURL != webhook || strings.Contains(out, webhookKey) || flags.Lookup("notify-url") != nil {
		t.Errorf("it has a flag, or shows in %s", out)
	}
}

func TestOrdersPricesAndAddressesAreReadAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{
		week:                       "gpu[1-4] Mon-Fri 08:00-18:00; 2 spare of node[1-40] always",
		"warm:\nprices: {}":        "",
		"warm:\n  nodes: gpu[1,3]": "gpu[1,3] always",
		"warm:\n- nodes: a[1-2], b1\n  when: 22:00-06:00\n-":        "a[1-2],b1 22:00-06:00",
		"warm:\n- nodes: [a1, a2]\n  when: 2027-01-12\n  spare: 01": "1 spare of a[1-2] 2027-01-12",
		"warm:\n- &a {nodes: a1, when: Sat}\n- {<<: *a, nodes: b1}": "a1 Sat; b1 Sat",
		"prices:\n  a[1-2],b1: 3,06\n  c1: 0,526\n  d1: .5":         "a[1-2],b1 3.06; c1 0.526; d1 0.5",
		"prices:\n- a1: $3.06\n- b1: 2 $/h\n- a[1-2]: 3.06":         "a1 3.06; b1 2; a[1-2] 3.06",
		"prices:\n  a1: 3,06 EUR per hour":                          "a1 3.06",
		"notify_email: root":                                        "root",
		"notify_email: a@x.org; b@x.org c@x.org":                    "a@x.org,b@x.org,c@x.org",
		"notify_email: root, mailto:a@x.org":                        "root,a@x.org",
		"notify_email: ['HPC Team <a@x.org>', b@x.org]":             "a@x.org b@x.org",
		"plan_guard: off":    "off",
		"boot_timeout: Auto": "auto", "budget: 2000": "2000", "budget: $2,000.50": "2000.5",
		"budget: 2 000 EUR/month":                                        "2000",
		"warm:\n- {reservation: 'class*', spare: 2}":                     "2 spare of reservation class*",
		"warm:\n- {nodes: a1, from: 2027-01-11, until: '16 April 2027'}": "a1 always from 2027-01-11 until 2027-04-16",
		"warm:\n- {nodes: a1, from: 25/03/2027, until: 03/26/2027}":      "a1 always from 2027-03-25 until 2027-03-26",

		"warm:\n- {nodes: a1, except: [2027-03-02, May 4th, 2027]}": "a1 always except 2027-03-02 except 2027-05-04",
		"warm:\n- {nodes: a1, except: 2027-03-01 to 2027/3/5}":      "a1 always except 2027-03-01..2027-03-05",

		"warm:\n- {nodes: a1, from: 2027-01-11T00:00:00Z, except: []}": "a1 always from 2027-01-11",
	} {
		key, _, _ := strings.Cut(typed, ":")
		if cfg, err := load(t, files{yamlName: typed}, nil); err != nil || shown(cfg, Key(key)) != want {
			t.Errorf("%q: got %q, %v; want %q", typed, shown(cfg, Key(key)), err, want)
		}
	}
}

func TestABadOrderPriceOrAddressIsTurnedOffAndNamesItsLine(t *testing.T) {
	for typed, want := range map[string]string{
		"warm: gpu[1-4]":                      "yaml:1: an entry of warm has no nodes key | {nodes: 'gpu[1-4]'",
		"warm:\n- nodes: a1\n- when: Sat":     "yaml:3: an entry of warm has no nodes key",
		"warm:\n- nodes: a1\n  when: Mon 9-5": `yaml:3: bad schedule "Mon 9-5" | Mon-Fri 08:00-18:00`,
		"warm:\n- nodes: a1\n  when:":         "yaml:3: when has no value",
		"warm:\n- nodes: a1\nwhen: Sat":       "yaml:3: when is outside the entries of warm",
		"warm:\n- nodes: a1\n  spares: 1":     "yaml:3: warm has the unknown key spares | did you mean spare?",
		"warm:\n- nodes: a1\n  nodes: b1":     "yaml:3: an entry of warm has nodes twice",
		"warm:\n- nodes: a[1-\n":              "yaml:2: bad hostlist",
		"warm:\n- nodes: a1\n  spare: 0":      "yaml:3: spare must be a whole number, and at least 1",
		"warm:\n- nodes: a1\n  spare: 2":      "yaml:2: spare is 2, but the entry has only 1 node",

		"warm:\n- {nodes: a1, when: Tue,Thu 13:00-16:00}": "yaml:2: | a value with a comma needs quotes",

		"warm:\n- {nodes: a1, from: 03/04/2027}": "can be read in two ways | write 2027-04-03 or 2027-03-04",

		"warm:\n- {nodes: a1, until: 2027-02-30}":                   "is not a date",
		"warm:\n- {nodes: a1, except: [March 2]}":                   `"March 2" is not a date`,
		"warm:\n- {nodes: a1, except: 2027-03-05..2027-03-01}":      "ends before it starts",
		"warm:\n- {nodes: a1, from: 2027-02-01, until: 2027-01-01}": "until is earlier than from",
		"warm:\n- {nodes: a1, reservation: c}":                      "takes its nodes and times from Slurm",
		"warm:\n- {reservation: [a, b]}":                            "must be one name",
		"budget: 2k":                                                "yaml:1: budget | is not an amount",
		"budget: 2.000":                                             "is not an amount",
		"budget: 1\nbudget: 2":                                      "already set",

		"prices: 3.06":                      "yaml:1: prices must give each hostlist its price | 'gpu[1-4]': 3.06",
		"prices: {a1: 3,06}":                "yaml:1: a price has a comma",
		"prices:\n  a1: 1,200":              "yaml:2: | write 1.200 or 1200",
		"prices:\n  a1: -1":                 "yaml:2: the price of \"a1\" is not a number",
		"prices:\n  a1: NaN":                "is not a number",
		"prices:\n  a1: 70/month":           "is not a number for an hour",
		"prices:\n  a1: $1\n  b1: 1 €":      "yaml:3: this price is in €, but an earlier one is in $",
		"prices:\n  a[1-4]: 1\n  a[3-6]: 2": "yaml:3: the price of a[3-4] is 2 here, but 1 at | yaml:2",

		"notify_email: -oQ/tmp":                    "is not a mail address",
		"notify_email: hpc at example.org":         "is not a mail address",
		"notify_email: \"a@x.org\\nBcc: b@x.org\"": "is not a mail address",
		"notify_email: " + webhook:                 "yaml:1: notify_email is not a mail address",
		"notify_url: " + webhook[8:]:               "yaml:1: notify_url is not a URL",
		"notify_url: https://...":                  "is not a URL",
		"notify_url: http" + webhook[5:]:           "yaml:1: notify_url is plain http",
	} {
		cfg, err := load(t, files{yamlName: typed}, nil)
		isOff := len(cfg.Warm) <= strings.Count(typed, "\n- when") && cfg.Prices == nil &&
			cfg.NotifyURL == "" && cfg.Budget == 0
		if err != nil || len(cfg.Mistakes) != 1 || !isOff {
			t.Errorf("%q: got %+v, %v", typed, cfg.Settings, err)
			continue
		}
		got := cfg.Mistakes[0].Cause.Text + " | " + cfg.Mistakes[0].Cause.Next
		for want := range strings.SplitSeq(want, " | ") {
			if !strings.Contains(got, want) || strings.Contains(got, webhookKey) {
				t.Errorf("%q:\n got %s\nwant %s, and no secret", typed, got, want)
			}
		}
	}
	cfg, _ := load(t, nil, nil, "SLURM_TFE_WARM=a1")
	if cause := cfg.MistakeIn(KeyWarm); cause == nil || !strings.Contains(cause.Text, "only in slurm-tfe.yaml") {
		t.Errorf("from the environment: %v", cause)
	}
}

func TestOnlyAMistakeInASettingThatProtectsStopsAll(t *testing.T) {
	for _, typed := range []string{
		"keep: a[1-", "kep: a1", "plan_guard: maybe", "workspace: hpc", "allow_changes: {a: b}", "boot_timeout: soon",
		"warm:\n  keep: a1", "prices:\n  a1: 1\n  keep: a1",
	} {
		if _, err := load(t, files{yamlName: typed}, nil); !fault.Is(err, fault.Settings) {
			t.Errorf("%q: got %v", typed, err)
		}
	}
	if _, err := load(t, nil, map[Key]string{KeyBudget: "much"}); err == nil {
		t.Error("a bad flag is no error")
	}
	cfg, err := load(t, files{yamlName: "warm:\n- nodes: a[1-\n- nodes: b1\nprice: {a1: 1}\nkeep: c1"}, nil)
	if err != nil || shown(cfg, KeyWarm) != "b1 always" || len(cfg.Mistakes) != 2 || len(cfg.Keep) != 1 {
		t.Errorf("got %+v, %v", cfg, err)
	}
}
