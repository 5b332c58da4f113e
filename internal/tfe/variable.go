package tfe

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	gotfe "github.com/hashicorp/go-tfe"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

type variableAttributes struct {
	Key         string             `json:"key,omitempty"`
	Value       *string            `json:"value"`
	Category    gotfe.CategoryType `json:"category"`
	HCL         bool               `json:"hcl"`
	Sensitive   bool               `json:"sensitive,omitempty"`
	Description description        `json:"description,omitempty"`
}

type variable = resource[variableAttributes]

func (c *Client) isPool(v variable) bool {
	return v.Attributes.Key == c.opts.PoolVariable && v.Attributes.Category == gotfe.CategoryTerraform
}

// findPool returns the workspace's pool variable, or nil if it has none.
func (c *Client) findPool(ctx context.Context) (*variable, error) {
	doc, err := get[[]variable](ctx, c, c.workspacePath("/vars"))
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(*doc.Data, c.isPool); i >= 0 {
		return &(*doc.Data)[i], nil
	}
	return nil, nil
}

// existingPool is findPool for a caller that cannot do without the variable.
func (c *Client) existingPool(ctx context.Context) (*variable, error) {
	v, err := c.findPool(ctx)
	if err == nil && v == nil {
		err = fault.New(fault.Workspace, "the workspace has no Terraform variable %s", c.opts.PoolVariable).
			WithNext("slurm-tfe init creates it; if it has another name, set pool_variable")
	}
	return v, err
}

// ReadPool returns the names in the pool variable. It fails if another cluster has
// claimed the workspace.
func (c *Client) ReadPool(ctx context.Context) (hostlist.Set, error) {
	c.variable = ""
	v, err := c.existingPool(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.checkClaim(ctx, v); err != nil {
		return nil, err
	}
	name := c.opts.PoolVariable
	switch {
	case v.Attributes.Sensitive:
		return nil, fault.New(fault.Workspace, "the variable %s is sensitive, so it cannot be read", name).
			WithNext("delete it, and add it again with the same nodes, with HCL selected and Sensitive not selected")
	case v.Attributes.Value == nil:
		v.Attributes.Value = new("")
	}
	names, err := parseValue(*v.Attributes.Value)
	if err != nil {
		return nil, fault.New(fault.Workspace, "cannot read the variable %s: %s", name, c.clean(err.Error())).
			WithNext(`make it a list of the nodes that have VMs, such as ["node1"] or []`)
	}
	if !v.Attributes.HCL {
		return nil, fault.New(fault.Workspace,
			"the variable %s is not marked HCL, so Terraform reads it as a string", name).
			WithNext("edit it in the workspace, and select the HCL box")
	}
	c.variable = v.ID
	return names, nil
}

// WritePool replaces the value of the pool variable, and claims the workspace. It
// refuses unless the last ReadPool succeeded: a pool that cannot be read is never
// overwritten.
func (c *Client) WritePool(ctx context.Context, names hostlist.Set) error {
	if c.variable == "" {
		return fault.New(fault.Workspace, "the pool variable has not been read")
	}
	value, err := c.format(names)
	if err != nil {
		return err
	}
	attributes := variableAttributes{Value: &value, HCL: true, Category: gotfe.CategoryTerraform}
	claims := false
	if c.claimant() != "" && !c.Claimed() {
		attributes.Description, err = c.withOurClaim()
		claims = err == nil // a full disk or a full description must not stop scaling
	}
	err = patchVariable(ctx, c, c.variable, attributes)
	if err == nil && claims {
		c.standing = claimed
	}
	return err
}

func patchVariable[A any](ctx context.Context, c *Client, id string, attributes A) error {
	_, err := send[variable](ctx, c, http.MethodPatch, c.workspacePath("/vars/"+url.PathEscape(id)),
		resource[A]{Type: "vars", ID: id, Attributes: attributes})
	return err
}

func (c *Client) format(names hostlist.Set) (string, error) {
	value := formatValue(names)
	if len(value) > maxValueSize {
		return "", fault.New(fault.Workspace,
			"a pool of %d names exceeds a variable's limit of %d KB", len(names), maxValueSize>>10).
			WithNext("run fewer nodes at once, or give them shorter names")
	}
	if !c.opts.Strict {
		return value, nil
	}
	for name := range names {
		if err := name.Check(); err != nil {
			return "", fault.New(fault.Workspace, "the proxy refuses the name %.40q in the pool: %v", name, err).
				WithNext("take it out of the variable %s", c.opts.PoolVariable)
		}
	}
	return value, nil
}

// HasPool reports whether the workspace has the pool variable, usable or not.
func (c *Client) HasPool(ctx context.Context) (bool, error) {
	v, err := c.findPool(ctx)
	return v != nil, err
}

// CreatePool adds the pool variable, with an empty list.
func (c *Client) CreatePool(ctx context.Context) error {
	_, err := send[variable](ctx, c, http.MethodPost, c.workspacePath("/vars"), variable{
		Type: "vars",
		Attributes: variableAttributes{
			Key: c.opts.PoolVariable, Value: new("[]"), HCL: true, Category: gotfe.CategoryTerraform,
		},
	})
	if fault.Is(err, fault.Forbidden) {
		return fault.New(fault.Forbidden,
			"%s does not let this token create the variable %s", c.service(), c.opts.PoolVariable).
			WithNext("add it in the workspace: a Terraform variable, value [], HCL checked")
	}
	return err
}

// Variables is what doctor needs to know of all the workspace's variables,
// those of its variable sets included. It holds no values.
type Variables struct {
	Environment []string // names
	PoolSets    []string // ids of the sets that define the pool variable
}

// Variables returns ErrHidden behind the proxy.
func (c *Client) Variables(ctx context.Context) (Variables, error) {
	return optional(c, AllVariables, func() (Variables, error) {
		var all Variables
		err := eachPage(ctx, c, c.workspacePath("/all-vars"), func(v variable) {
			if v.Attributes.Category == gotfe.CategoryEnv {
				all.Environment = append(all.Environment, v.Attributes.Key)
			}
			if set := v.Relationships["varset"].Data.ID; set != "" && c.isPool(v) {
				all.PoolSets = append(all.PoolSets, set)
			}
		})
		return all, err
	})
}

// VariableSet is a set of variables that workspaces share.
type VariableSet struct {
	Name     string `json:"name"`
	Priority bool   `json:"priority"`
}

// VariableSet returns the set with the id.
func (c *Client) VariableSet(ctx context.Context, id string) (VariableSet, error) {
	doc, err := get[resource[VariableSet]](ctx, c, "varsets/"+url.PathEscape(id))
	if fault.Is(err, fault.Forbidden) {
		return VariableSet{}, ErrHidden
	} else if err != nil {
		return VariableSet{}, err
	}
	return VariableSet{Name: c.clean(doc.Data.Attributes.Name), Priority: doc.Data.Attributes.Priority}, nil
}
