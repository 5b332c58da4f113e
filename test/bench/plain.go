package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/gofrs/flock"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

// A plainItem is a variable or a resource, as the API lists it.
type plainItem struct {
	ID         string
	Attributes struct{ Key, Category, Value, Address string }
}

// plainHook is the baseline of a hook: under the pool lock it adds the nodes to the pool or takes them out,
// lists all resources to find the addresses, and queues a run.
func plainHook(api, list string, suspend bool) error {
	nodes, err := hostlist.Expand(list)
	if err != nil {
		return err
	}
	lock := flock.New("plain.lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()

	base := api + "workspaces/" + workspace.ID
	id, pool, err := plainPool(base)
	if err != nil {
		return err
	}
	next := pool.Union(nodes)
	if suspend {
		next = pool.Without(nodes)
	}
	value, _ := json.Marshal(append([]hostlist.Name{}, next.Sorted()...)) // nil would be null
	body := fmt.Sprintf(`{"data":{"type":"vars","id":%q,"attributes":{"value":%q,"hcl":true,"category":"terraform"}}}`,
		id, value)
	if err := call(http.MethodPatch, base+"/vars/"+id, body, new(struct{})); err != nil {
		return err
	}

	resources, err := plainResources(base)
	if err != nil {
		return err
	}
	targets, _ := json.Marshal(plainTargets(resources, nodes))
	run := fmt.Sprintf(`{"data":{"type":"runs","attributes":{"message":%q,"target-addrs":%s,`+
		`"auto-apply":true,"variables":[{"key":"pool","value":%q}]},`+
		`"relationships":{"workspace":{"data":{"type":"workspaces","id":%q}}}}}`,
		list, targets, value, workspace.ID)
	return call(http.MethodPost, api+"runs", run, new(struct{}))
}

func plainTargets(resources []plainItem, nodes hostlist.Set) (targets []string) {
	var instances, provisioner string
	for _, r := range resources {
		switch resource, _, _ := strings.Cut(r.Attributes.Address, "["); {
		case strings.HasSuffix(resource, ".instances"):
			instances = "module." + resource
		case strings.Contains(resource, ".provision."):
			provisioner = "module." + strings.Replace(resource, ".provision.", ".module.provision.", 1)
		}
	}
	for _, node := range nodes.Sorted() {
		targets = append(targets, fmt.Sprintf("%s[%q]", instances, node))
	}
	return append(targets, provisioner)
}

// plainReconcile is the baseline of the timer. It reads the pool and all resources, as a comparison
// must that remembers nothing, and writes what it has found to the metrics file and the log.
func plainReconcile(api, metricsFile, logFile string) error {
	base := api + "workspaces/" + workspace.ID
	_, pool, err := plainPool(base)
	if err != nil {
		return err
	}
	resources, err := plainResources(base)
	if err != nil {
		return err
	}
	found := fmt.Appendf(nil, "pool %d\nresources %d\n", len(pool), len(resources))
	return errors.Join(os.WriteFile(metricsFile, found, 0o600), os.WriteFile(logFile, found, 0o600))
}

func plainPool(base string) (id string, pool hostlist.Set, err error) {
	var list struct{ Data []plainItem }
	if err := call(http.MethodGet, base+"/vars", "", &list); err != nil {
		return "", nil, err
	}
	for _, v := range list.Data {
		if v.Attributes.Key == "pool" && v.Attributes.Category == "terraform" {
			id, err = v.ID, json.Unmarshal([]byte(v.Attributes.Value), &pool)
		}
	}
	return id, pool, err
}

// plainResources lists all resources, 20 at a time, which is the API's default.
func plainResources(base string) (resources []plainItem, err error) {
	for page := 1; len(resources) == 20*(page-1); page++ {
		var list struct{ Data []plainItem }
		if err := call(http.MethodGet, fmt.Sprintf("%s/resources?page[number]=%d", base, page), "", &list); err != nil {
			return nil, err
		}
		resources = append(resources, list.Data...)
	}
	return resources, nil
}

func call[T any](method, url, body string, reply *T) error {
	req, err := http.NewRequest(method, url, bytes.NewBufferString(body))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+workspace.Token)
	req.Header.Set("Content-Type", "application/vnd.api+json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("%s %s: %s", method, url, resp.Status)
	}
	return json.NewDecoder(resp.Body).Decode(reply)
}
