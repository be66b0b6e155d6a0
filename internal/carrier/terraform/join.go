package terraform

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/nodeboot/nodeboot/internal/carrier"
)

// use is a place where a group or an instance names a launch template or a launch configuration.
type use struct {
	user *resource
	kind string
	// id and name are the attributes that name it. A launch configuration has no id.
	id, name      string
	instanceTypes []string

	template *resource
	// blind is where the references end if none says which template is meant. guessed is set where one was then chosen
	// from several.
	blind   []*scope
	guessed bool
}

// uses lists the templates that r names.
func (r *resource) uses() []*use {
	var all []*use
	add := func(block, prefix string, instanceTypes []string) {
		if r.values.Get(block).Exists() {
			all = append(all, &use{
				user: r, kind: launchTemplate, id: block + "." + prefix + "id", name: block + "." + prefix + "name",
				instanceTypes: instanceTypes,
			})
		}
	}
	add("launch_template.0", "", nil)
	if r.kind != scalingGroup {
		return all
	}
	const mixed, specification = "mixed_instances_policy.0.launch_template.0.", "launch_template_specification.0"
	var shared []string
	for i, override := range r.values.Get(mixed + "override").Array() {
		instanceType := override.Get("instance_type").Str
		if !override.Get(specification).Exists() {
			shared = append(shared, instanceType)
		} else if i < carrier.MaxOverrides {
			add(mixed+"override."+strconv.Itoa(i)+"."+specification, "launch_template_", []string{instanceType})
		}
	}
	add(mixed+specification, "launch_template_", shared)
	if r.text("launch_configuration").Len() > 0 {
		all = append(all, &use{user: r, kind: launchConfiguration, name: "launch_configuration"})
	}
	return all
}

// join finds the template of each use: by its ID or name, else by references, else by elimination.
func (p *plan) join(uses []*use) {
	named := map[[2]string][]*resource{}
	for _, r := range p.resources {
		for _, attribute := range []string{"id", "name"} {
			if key := [2]string{r.kind + attribute, r.known(attribute)}; key[1] != "" {
				named[key] = append(named[key], r)
			}
		}
	}
	claimed := map[*resource]bool{}
	for _, u := range uses {
		id, name := u.user.known(u.id), u.user.known(u.name)
		// A name is unique only in its region and account.
		if matches := named[[2]string{u.kind + "id", id}]; len(matches) > 0 {
			u.template = matches[0]
		} else if matches := named[[2]string{u.kind + "name", name}]; len(matches) == 1 && id == "" {
			u.template = matches[0]
		} else if id == "" && (name == "" || len(matches) > 1) {
			s := u.user.trace([]string{u.kind}, u.id, u.name)
			u.template = s.only()
			if len(s.found) == 0 {
				u.blind = s.blind
			}
		}
		claimed[u.template] = true
	}
	p.eliminate(uses, claimed)
}

// eliminate joins the uses that no reference settles. Their template's ID is not known yet, so it is one of those
// that the plan makes, that something refers to, and that no other use has claimed.
func (p *plan) eliminate(uses []*use, claimed map[*resource]bool) {
	type likeness struct {
		scope     *scope
		kind, key string
	}
	alike := map[likeness][]*resource{}
	for _, r := range p.resources {
		if claimed[r] || r.values.Get("id").Type == gjson.String || !p.isReferenced(r) {
			continue
		}
		for _, l := range []likeness{
			{nil, r.kind, "*"},
			{r.scope, r.kind, "*"},
			{r.scope, r.kind, r.key},
			{r.scope, r.block(), r.key},
		} {
			alike[l] = append(alike[l], r)
		}
	}
	for _, u := range uses {
		if len(u.blind) == 0 {
			continue
		}
		last, anywhere := u.blind[len(u.blind)-1], likeness{nil, u.kind, "*"}
		for i, l := range []likeness{
			{last, u.kind, "*"},
			{last, u.kind + "." + u.user.name, u.user.key},
			{last, u.kind, u.user.key},
			anywhere,
		} {
			if len(alike[l]) == 1 && (l.key != "" || l.kind != u.kind) {
				u.template, u.guessed = alike[l][0], i > 0 || len(u.blind) > 1 && len(alike[anywhere]) > 1
				break
			}
		}
	}
}

func (p *plan) isReferenced(r *resource) bool {
	return p.referenced == nil || p.referenced[r.address()] || p.referenced[strings.TrimSuffix(r.address(), r.key)]
}
