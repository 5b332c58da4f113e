package tfe

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// StateID is the random name of a state folder.
type StateID string

// StateFolder tells a cluster from a copy of it that has the same name.
type StateFolder interface {
	// ID returns the folder's id, or nothing if it has none.
	ID() (StateID, error)
	// EnsureID returns an id that is safe on disk, and makes one if there is none.
	EnsureID() (StateID, error)
	// HasReadPool reports whether the folder shows that its cluster has been allowed to read the pool.
	HasReadPool() bool
}

// A claim names the one cluster that may scale the workspace.
type claim struct {
	cluster string
	state   StateID // empty in the claim of an earlier release
}

// String keeps the name a word of its own, so that an earlier release still knows it.
func (c claim) String() string {
	return fmt.Sprintf("slurm-tfe cluster: %s (id %s)", c.cluster, c.state)
}

// A description is the pool variable's. Beside what people wrote there, it holds the claim.
type description string

const maxDescription = 512 // characters that the service keeps

// claimPattern also takes a claim as a person would type it.
var claimPattern = regexp.MustCompile(`(?i)slurm-tfe[ \t]+cluster:[ \t\x{a0}]*(\S+)(?:\s+\(id (\w+)\))?`)

func (d description) claims() (claims []claim) {
	for _, m := range claimPattern.FindAllStringSubmatch(string(d), -1) {
		claims = append(claims, claim{bareName(m[1]), StateID(m[2])})
	}
	return claims
}

// bareName drops the punctuation of a sentence around a name.
func bareName(s string) string { return strings.Trim(s, "\"'`.,;()") }

// with returns the description with the claim in place of any other.
func (d description) with(c claim) description {
	if claimPattern.MatchString(string(d)) {
		return description(claimPattern.ReplaceAllLiteralString(string(d), c.String()))
	}
	return description(strings.TrimSpace(strings.TrimSpace(string(d)) + "\n" + c.String()))
}

// A standing is how far the workspace is ours.
type standing int

const (
	notOurs   standing = iota // or we cannot tell
	claimable                 // we may scale it, but no claim has our id yet
	claimed
)

// claimant returns our name as a claim has it, or nothing if we make no claim.
func (c *Client) claimant() string {
	return bareName(strings.Join(strings.Fields(c.opts.Cluster), "_"))
}

// checkClaim notes the variable's description, and returns an error unless we may scale the workspace.
func (c *Client) checkClaim(ctx context.Context, v *variable) (err error) {
	c.description = v.Attributes.Description
	switch {
	case c.claimant() == "":
		c.standing = claimable
	case c.opts.Strict:
		c.standing, err = c.standingByLastRun(ctx)
	default:
		c.standing, err = c.standingByDescription()
	}
	return err
}

func (c *Client) standingByDescription() (standing, error) {
	const evidence = "the description of the variable %s says so"
	result := claimable
	for _, other := range c.description.claims() {
		if !strings.EqualFold(other.cluster, c.claimant()) { // Slurm ignores the case of a cluster's name
			return notOurs, fault.New(fault.Claim, "the workspace belongs to the cluster %s, and this cluster is %s",
				c.clean(other.cluster), c.clean(c.claimant())).
				WithEvidence(evidence, c.opts.PoolVariable).
				WithNext("check the workspace id; if that cluster is gone or was renamed, run slurm-tfe init --claim")
		}
		id, err := c.opts.State.ID()
		switch {
		case err != nil:
			return notOurs, err
		case other.state == "" && c.opts.State.HasReadPool(): // it is ours, from before the upgrade
		case other.state != "" && other.state == id:
			result = claimed
		default:
			return notOurs, errOtherState.WithEvidence(evidence, c.opts.PoolVariable)
		}
	}
	return result, nil
}

var errOtherState = fault.New(fault.Claim, "the workspace belongs to a controller with another state folder").
	WithNext("if this controller was rebuilt, or replaces the other, run slurm-tfe init --claim; " +
		"a copy of the cluster needs its own workspace")

// standingByLastRun is for the proxy, where no description can be written. A state folder that is
// new to the workspace cannot have queued its current run, so a run of slurm-tfe's is another's.
func (c *Client) standingByLastRun(ctx context.Context) (standing, error) {
	switch id, err := c.opts.State.ID(); {
	case err != nil:
		return notOurs, err
	case id != "":
		return claimed, nil
	case c.standing == claimable || c.opts.State.HasReadPool():
		return claimable, nil
	}
	if c.Memory.OthersRun == "" {
		ws, err := c.Workspace(ctx)
		if err != nil {
			return notOurs, err
		}
		run, err := c.currentRun(ctx, ws)
		if err != nil {
			return notOurs, err
		}
		if !run.Ours() {
			return claimable, nil
		}
		c.Memory.OthersRun = run.ID
	}
	return notOurs, errOtherState.WithEvidence("that controller queued %s", c.Memory.OthersRun)
}

// checkMayActOn returns an error if the run may be another cluster's. One that this client
// has queued costs no request.
func (c *Client) checkMayActOn(ctx context.Context, id terraform.RunID) error {
	if c.claimant() == "" || id == c.queued && c.standing != notOurs {
		return nil
	}
	v, err := c.findPool(ctx)
	if v == nil { // without the variable, nobody has the claim
		return err
	}
	return c.checkClaim(ctx, v)
}

// Claimed reports whether the last ReadPool saw our claim, with its id, or we have written it since.
func (c *Client) Claimed() bool { return c.standing == claimed }

// withOurClaim returns the description that claims the workspace, or nothing if none can be
// written. The id is on disk first, so that no claim holds an id that nobody has.
func (c *Client) withOurClaim() (description, error) {
	id, err := c.opts.State.EnsureID()
	if err != nil || c.opts.Strict {
		return "", err
	}
	d := c.description.with(claim{c.claimant(), id})
	if excess := utf8.RuneCountInString(string(d)) - maxDescription; excess > 0 {
		return "", fault.New(fault.Workspace,
			"the description of the variable %s has no room for this cluster's claim", c.opts.PoolVariable).
			WithNext("shorten it by %d characters, then run slurm-tfe init --claim", excess)
	}
	return d, nil
}

// Claim makes the workspace this cluster's, and leaves the pool as it is. It takes the place
// of another only with takeOver. Behind the proxy, it only gives the state folder its id.
// With no cluster name, it does nothing.
func (c *Client) Claim(ctx context.Context, takeOver bool) error {
	if c.claimant() == "" {
		return nil
	}
	v, err := c.existingPool(ctx)
	if err != nil {
		return err
	}
	err = c.checkClaim(ctx, v)
	takesOver := takeOver && fault.Is(err, fault.Claim)
	if c.Claimed() || err != nil && !takesOver {
		return err
	}
	d, err := c.withOurClaim()
	if d != "" {
		type attributes struct {
			Description description `json:"description"`
		}
		err = patchVariable(ctx, c, v.ID, attributes{d})
	}
	if err == nil {
		c.standing = claimed
	}
	return err
}
