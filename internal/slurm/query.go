package slurm

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// Nodes returns every node. That takes one query, unless a cloud node is in no partition.
func (c *Client) Nodes(ctx context.Context) (cluster.Nodes, error) {
	// Without -N, nodes that are alike share a line, which is much faster.
	out, err := c.run(ctx, "sinfo",
		"--noheader", "--all", "--local", "--Format=NodeList:|,StateComplete:|,TimeStamp:|,Reason:")
	if err != nil {
		return nil, err
	}
	nodes := parseNodes(out)
	if err := c.addHidden(ctx, nodes); err != nil {
		return nil, err
	}
	if len(nodes) == 0 {
		return nil, ErrNoNodes
	}
	return nodes, nil
}

// ErrNoNodes is an empty answer, which proves nothing about any node.
var ErrNoNodes = fault.New(fault.Slurm, "Slurm shows no nodes").WithNext(HiddenHint)

// HiddenHint is the next step when Slurm does not show its cloud nodes.
const HiddenHint = "on Slurm 22.05, add PrivateData=cloud to slurm.conf; after adding a node, restart slurmctld"

var statePattern = regexp.MustCompile(`^[a-z_]+(\+[a-z_]+)*$`)

func parseNodes(out string) cluster.Nodes {
	nodes := cluster.Nodes{}
	for line := range strings.Lines(out) {
		fields := strings.SplitN(line, "|", 4)
		if len(fields) < 4 || !statePattern.MatchString(fields[1]) {
			continue // an empty partition, or the rest of a reason with a line break
		}
		reason := strings.TrimSpace(text.Printable(fields[3]))
		if reason == "none" {
			reason = ""
		}
		node := cluster.Node{
			Flags: cluster.ParseFlags(fields[1]), State: fields[1], Reason: reason, Since: parseTime(fields[2]),
		}
		for name := range names(fields[0]) {
			nodes[name] = node
		}
	}
	return nodes
}

// names reads a hostlist that Slurm printed. A name that we could not safely
// put in an address is left out, and so is never targeted.
func names(list string) hostlist.Set {
	set, _ := hostlist.Expand(list)
	return set
}

// jobFields are squeue's long names, as two of them have no letter. JobArrayID is
// its %i, and JobID its %A.
const jobFields = "JobArrayID:|,State:|,Partition:|,NodeList:|,ReqNodes:|,JobID:|," +
	"NumNodes:|,SubmitTime:|,BatchFlag:|,Requeue:|,Reason:"

// Jobs returns every job that has not ended.
func (c *Client) Jobs(ctx context.Context) ([]cluster.Job, error) {
	out, err := c.run(ctx, "squeue", "--noheader", "--all", "--local", "--Format="+jobFields)
	if err != nil {
		return nil, err
	}
	return parseJobs(out)
}

var jobIDPattern = regexp.MustCompile(`^[0-9][0-9_+,:%.\[\]-]*$`)

func parseJobs(out string) ([]cluster.Job, error) {
	var jobs []cluster.Job
	for line := range strings.Lines(out) {
		job, err := parseJob(line)
		if err != nil { // skipping a line could hide a running job
			return nil, err
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

func unreadableJob(line string) error {
	return fault.New(fault.Slurm, "cannot read squeue's line %q", text.Clip(line, 80))
}

func parseJob(line string) (cluster.Job, error) {
	f := strings.SplitN(line, "|", 11)
	if len(f) < 11 || !jobIDPattern.MatchString(f[0]) {
		return cluster.Job{}, unreadableJob(line)
	}
	least, _, _ := strings.Cut(f[6], "-")
	interactive := f[8] == "0" // Slurm shows Requeue=1 for those too
	state := cluster.ParseJobState(text.Line(f[1]), f[3] != "")
	return cluster.Job{
		ID: cluster.JobID(f[0]), State: state, Partitions: strings.Split(f[2], ","),
		Nodes: names(f[3]), Required: names(f[4]), Reason: text.Line(f[10]),
		Number: cluster.JobID(text.Line(f[5])), NodeCount: number(least), Submitted: parseTime(f[7]),
		Interactive: interactive, NoRequeue: interactive || f[9] == "0",
	}, nil
}

// Partitions returns the nodes of each partition.
func (c *Client) Partitions(ctx context.Context) (map[string]hostlist.Set, error) {
	out, err := c.run(ctx, "sinfo", "--noheader", "--all", "--local", "--format=%R|%N")
	partitions := map[string]hostlist.Set{}
	for line := range strings.Lines(out) {
		name, list, _ := strings.Cut(line, "|")
		partitions[name] = partitions[name].Union(names(list))
	}
	return partitions, err
}

var nextKey = regexp.MustCompile(` [A-Za-z][\w/:]*=`)

// field returns a value from a line of scontrol -o. It can hold spaces, so it ends only at the next key. The
// first match counts: free text, which can mimic a field, comes later.
func field(line, key string) string {
	_, value, _ := strings.Cut(" "+line, " "+key+"=")
	if next := nextKey.FindStringIndex(value); next != nil {
		value = value[:next[0]]
	}
	return text.Line(value)
}

// given returns a value, or nothing for Slurm's ways to say that there is none.
func given(value string) string {
	if value == "(null)" || value == "N/A" {
		return ""
	}
	return value
}

// items returns the items of a list with commas.
func items(list string) []string {
	return strings.FieldsFunc(given(list), func(r rune) bool { return r == ',' })
}

// Endpoint is where slurmctld reaches a node's slurmd.
type Endpoint struct {
	Host string
	Port int
}

// Endpoints returns where the nodes are reached.
func (c *Client) Endpoints(ctx context.Context, nodes hostlist.Set) (map[hostlist.Name]Endpoint, error) {
	out, err := c.run(ctx, "scontrol", "--oneliner", "--all", "--local", "show", "node", nodes.String())
	if err != nil {
		return nil, err
	}
	return parseEndpoints(out, c.conf.SlurmdPort), nil
}

func parseEndpoints(out string, usualPort int) map[hostlist.Name]Endpoint {
	endpoints := map[hostlist.Name]Endpoint{}
	for line := range strings.Lines(out) {
		line, _, _ = strings.Cut(line, " State=")
		e := Endpoint{Host: field(line, "NodeAddr"), Port: usualPort}
		if port, err := strconv.Atoi(field(line, "Port")); err == nil {
			e.Port = port
		}
		if e.Host != "" {
			endpoints[hostlist.Name(field(line, "NodeName"))] = e
		}
	}
	return endpoints
}

func parseTime(s string) time.Time {
	if seconds, err := strconv.ParseInt(s, 10, 64); err == nil {
		return time.Unix(seconds, 0)
	}
	t, _ := time.ParseInLocation("2006-01-02T15:04:05", s, time.Local) // zero for "Unknown"
	return t
}
