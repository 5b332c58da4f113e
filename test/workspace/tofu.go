package workspace

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

//go:embed module
var module embed.FS

// Tofu is an engine that runs OpenTofu on the lab's module, in Dir.
//
// The module's instances are terraform_data, as no cloud is at hand. Tofu gives
// them the shape's instance type in all that passes in and out.
type Tofu struct {
	Dir   string
	ready bool
}

const standInType = ".terraform_data.instances"

// Apply implements Engine.
func (t *Tofu) Apply(ctx context.Context, job Job) (Result, error) {
	if err := t.prepare(ctx, job); err != nil {
		return Result{}, err
	}
	cloudType := "." + job.Shape.InstanceType + ".instances"
	args := []string{"apply", "-json", "-auto-approve", "-input=false"}
	for _, target := range job.Targets {
		args = append(args, "-target="+strings.Replace(target, cloudType, standInType, 1))
	}
	out, err := t.run(ctx, args...)
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		return Result{}, err
	}
	result := Result{
		Log:    strings.Split(strings.TrimSpace(strings.ReplaceAll(out, standInType, cloudType)), "\n"),
		Failed: err != nil, Changed: strings.Contains(out, `"type":"apply_start"`),
	}
	if result.Resources, err = t.resources(cloudType); err != nil {
		return result, err
	}
	// OpenTofu always keeps what a provisioner fails on; a cloud may make nothing.
	for address, resource := range result.Resources {
		name, isInstance := job.Shape.instanceName(address)
		if failure, fails := job.Errors[Create(name)]; isInstance && resource.Tainted && fails && !failure.Tainted {
			if out, err := t.run(ctx, "state", "rm", strings.Replace(address, cloudType, standInType, 1)); err != nil {
				return result, fmt.Errorf("%w: %s", err, out)
			}
			delete(result.Resources, address)
		}
	}
	return result, nil
}

func (t *Tofu) prepare(ctx context.Context, job Job) error {
	extra := ""
	if job.Broken {
		extra = "flavour = 1"
	}
	files := map[string]string{"main.tf": fmt.Sprintf(
		"module %q {\nsource = \"./cloud\"\nstatic = %s\ncandidates = %s\npool = %s\ncommit = %d\n%s\n}\n",
		job.Shape.Module, listOf(job.Shape.Static), listOf(job.Shape.Pool), listOf(job.Pool), job.Commit, extra)}
	for op, failure := range job.Errors {
		files["errors/"+string(op)] = failure.Message
	}
	errs := []error{os.RemoveAll(filepath.Join(t.Dir, "errors")), os.MkdirAll(filepath.Join(t.Dir, "errors"), 0o755)}
	for name, content := range files {
		errs = append(errs, os.WriteFile(filepath.Join(t.Dir, name), []byte(content), 0o644))
	}
	if err := errors.Join(errs...); err != nil || t.ready {
		return err
	}
	t.ready = true
	source, _ := fs.Sub(module, "module")
	if err := os.CopyFS(t.Dir, source); err != nil {
		return err
	}
	if out, err := t.run(ctx, "init", "-input=false"); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

func (t *Tofu) run(ctx context.Context, args ...string) (string, error) {
	var out bytes.Buffer
	cmd := exec.CommandContext(ctx, "tofu", args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.Dir, &out, &out
	cmd.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + t.Dir, "TF_IN_AUTOMATION=1", "CHECKPOINT_DISABLE=1"}
	err := cmd.Run()
	return out.String(), err
}

func (t *Tofu) resources(cloudType string) (map[string]Resource, error) {
	var state struct {
		Resources []struct {
			Module, Type, Name string
			Instances          []struct {
				Key        string `json:"index_key"`
				Status     string
				Attributes struct{ ID string }
			}
		}
	}
	data, err := os.ReadFile(filepath.Join(t.Dir, "terraform.tfstate"))
	if err == nil {
		err = json.Unmarshal(data, &state)
	}
	resources := map[string]Resource{}
	for _, r := range state.Resources {
		for _, i := range r.Instances {
			address := fmt.Sprintf("%s.%s.%s[%q]", r.Module, r.Type, r.Name, i.Key)
			resources[strings.Replace(address, standInType, cloudType, 1)] = Resource{ID: i.Attributes.ID, Tainted: i.Status == "tainted"}
		}
	}
	return resources, err
}
