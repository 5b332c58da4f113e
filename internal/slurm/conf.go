// Package slurm reads slurm.conf, and runs Slurm's commands.
package slurm

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/safefile"
)

// Conf is the part of slurm.conf that is needed while slurmctld is silent, or that it does not show.
// What it runs with is asked of it: see Client.PowerSaving.
type Conf struct {
	Path              string
	ClusterName       string // in lower case, as Slurm has it
	User              string
	StateSaveLocation string
	LogFile           string       // slurmctld's
	Controllers       []Controller // the primary, then its backups
	SlurmctldPort     int

	ResumeProgram, SuspendProgram, ResumeFailProgram string // paths, also where a PowerAction gives them

	Prologs []string // each PrologSlurmctld; before 24.05, Slurm takes only the last

	ResumeTimeout time.Duration // the default of orphan_grace, and the limit on work without Slurm
	Suspends      bool          // SuspendTime is set, for the cluster, a partition or a node
	SlurmdPort    int

	Nodes      hostlist.Set
	CloudNodes hostlist.Set

	layout layout
	// Whether some line gives a partition, or a node, a time of its own.
	timesPartitions, timesNodes bool
}

// ConfPath returns where Slurm's own commands look for slurm.conf.
func ConfPath(getenv func(string) string) string {
	const usual, configless = "/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf"
	if path := getenv("SLURM_CONF"); path != "" {
		if abs, err := filepath.Abs(path); err == nil {
			return abs
		}
		return path
	}
	if _, err := os.Stat(usual); err != nil {
		if _, err := os.Stat(configless); err == nil {
			return configless
		}
	}
	return usual
}

// ReadConf reads slurm.conf and the files that it includes. If slurm.conf
// itself is absent, the error is fs.ErrNotExist.
func ReadConf(path string) (*Conf, error) { return new(confParser).read(path) }

// ReadSettings is ReadConf without the nodes and partitions, which take time and memory on a large cluster.
func ReadSettings(path string) (*Conf, error) { return (&confParser{skipsRecords: true}).read(path) }

func (p *confParser) read(path string) (*Conf, error) {
	content, err := safefile.ReadText(path)
	if err != nil {
		return nil, err
	}
	p.dir, p.values = filepath.Dir(path), map[string]setting{}
	if err := p.parse(path, content, 0); err != nil {
		return nil, err
	}
	return p.conf(path)
}

type setting struct{ value, where string }

// A record is one NodeName, NodeSet, PartitionName or PowerAction line.
type record struct {
	kind   string
	fields map[string]string
	where  string
}

type confParser struct {
	skipsRecords bool

	dir         string
	values      map[string]setting // the last value wins, as in Slurm
	records     []record
	controllers []Controller
	prologs     []string
	files       int
}

const maxIncludes = 1000

var includePattern = regexp.MustCompile(`(?i)^include\s+(.+)$`)

func (p *confParser) parse(path, content string, depth int) error {
	for number, line := range confLines(content) {
		where := fmt.Sprintf("%s:%d", path, number)
		if m := includePattern.FindStringSubmatch(unescape(strings.TrimSpace(line))); m == nil {
			p.take(line, where)
		} else if err := p.include(strings.Trim(m[1], `"`), where, depth); err != nil {
			return err
		}
	}
	return nil
}

func (p *confParser) clusterName() string { return strings.ToLower(p.values["clustername"].value) }

func (p *confParser) include(pattern, where string, depth int) error {
	pattern = strings.ReplaceAll(pattern, "%c", p.clusterName())
	if !filepath.IsAbs(pattern) {
		pattern = filepath.Join(p.dir, pattern)
	}
	paths := []string{pattern}
	if strings.Contains(pattern, "*") {
		paths, _ = filepath.Glob(pattern) // a bad pattern matches nothing
	}
	for _, path := range paths {
		p.files++
		if p.files > maxIncludes || depth > 20 {
			return badConf(where, "its Include lines form a loop")
		}
		content, err := safefile.ReadText(path)
		if err != nil {
			return badConf(where, "cannot include: %v", err)
		}
		if err := p.parse(path, content, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// recordKinds are the keys that start a record.
var recordKinds = []string{"nodename", "nodeset", "partitionname", "downnodes", "poweraction"}

func (p *confParser) take(line, where string) {
	var current *record
	for key, value := range pairs(unescape(line)) {
		if current == nil && slices.Contains(recordKinds, key) {
			if p.skipsRecords {
				return
			}
			p.records = append(p.records, record{kind: key, fields: map[string]string{}, where: where})
			current = &p.records[len(p.records)-1]
		}
		switch {
		case current != nil:
			current.fields[key] = value
		case key == "slurmctldhost" || key == "backupcontroller":
			p.controllers = append(p.controllers, parseController(value))
		case key == "controlmachine":
			p.controllers = slices.Insert(p.controllers, 0, parseController(value))
		case key == "prologslurmctld":
			p.prologs = append(p.prologs, value)
		default:
			p.values[key] = setting{value, where}
		}
	}
}

func (p *confParser) conf(path string) (*Conf, error) {
	c := &Conf{
		Path:              path,
		ClusterName:       p.clusterName(),
		User:              cmp.Or(p.values["slurmuser"].value, "root"),
		StateSaveLocation: cmp.Or(p.values["statesavelocation"].value, "/var/spool"),
		LogFile:           p.values["slurmctldlogfile"].value,
		Controllers:       p.controllers,
		ResumeProgram:     p.program("resumeprogram"),
		SuspendProgram:    p.program("suspendprogram"),
		ResumeFailProgram: p.program("resumefailprogram"),
		Prologs:           p.prologs,
	}
	timeout, err := p.number("ResumeTimeout", 60)
	if err != nil {
		return nil, err
	}
	c.SlurmdPort, err = p.number("SlurmdPort", 6818)
	if err != nil {
		return nil, err
	}
	first, _, _ := strings.Cut(cmp.Or(p.values["slurmctldport"].value, "6817"), "-") // it can be a range
	c.SlurmctldPort, _ = strconv.Atoi(first)
	c.Suspends = isSeconds(p.values["suspendtime"].value)
	for _, r := range p.records {
		c.Suspends = c.Suspends || isSeconds(r.fields["suspendtime"])
		hasTime := r.fields["suspendtime"] != "" || r.fields["resumetimeout"] != ""
		c.timesNodes = c.timesNodes || hasTime && r.kind == "nodename"
		if r.kind == "partitionname" {
			c.timesPartitions = c.timesPartitions || hasTime
			own, _ := strconv.Atoi(r.fields["resumetimeout"]) // 0 if it has none
			timeout = max(timeout, own)
		}
	}
	c.ResumeTimeout = time.Duration(timeout) * time.Second
	c.layout, err = p.layout()
	if err != nil {
		return nil, err
	}
	c.Nodes, c.CloudNodes = c.layout.all, c.layout.where(nodeLine.isCloud)
	return c, nil
}

func isSeconds(value string) bool {
	limit, _ := parseSeconds(value)
	return limit != never
}

// program returns the path of a program, for which the name of a PowerAction can stand.
func (p *confParser) program(key string) string {
	value := p.values[key].value
	for _, r := range p.records {
		if r.kind == "poweraction" && strings.EqualFold(r.fields["poweraction"], value) {
			path, _, _ := strings.Cut(strings.TrimSpace(r.fields["program"]), " ") // arguments can follow
			return path
		}
	}
	return value
}

func (p *confParser) number(key string, fallback int) (int, error) {
	s, ok := p.values[strings.ToLower(key)]
	if !ok {
		return fallback, nil
	}
	if strings.EqualFold(s.value, "infinite") || strings.EqualFold(s.value, "unlimited") {
		return 1<<16 - 1, nil
	}
	n, err := strconv.ParseUint(s.value, 10, 31)
	if err != nil {
		return 0, badConf(s.where, "%s is %q, not a whole number", key, s.value)
	}
	return int(n), nil
}

func badConf(where, format string, args ...any) error {
	return fault.New(fault.Settings, "%s: %s", where, fmt.Sprintf(format, args...)).WithNext("correct that line")
}
