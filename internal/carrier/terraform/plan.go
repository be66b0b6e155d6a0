// Package terraform reads the JSON of Terraform's and OpenTofu's plans and states.
//
// A plan can be tens of megabytes, so it is walked in place. Only the few resources that bear on nodes are kept,
// as stretches of the file.
package terraform

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// The types of resource that are read. Those of data sources have their prefix, as in an address.
const (
	launchTemplate        = "aws_launch_template"
	launchConfiguration   = "aws_launch_configuration"
	instance              = "aws_instance"
	nodeGroup             = "aws_eks_node_group"
	scalingGroup          = "aws_autoscaling_group"
	cluster               = "aws_eks_cluster"
	clusterData           = "data.aws_eks_cluster"
	parameterData         = "data.aws_ssm_parameter"
	imageData             = "data.aws_ami"
	cloudInitData         = "data.cloudinit_config"
	templateCloudInitData = "data.template_cloudinit_config"
	kubectlManifest       = "kubectl_manifest"
	kubernetesManifest    = "kubernetes_manifest"
)

var kinds = []string{
	launchTemplate, launchConfiguration, instance, nodeGroup, scalingGroup, cluster, clusterData,
	parameterData, imageData, cloudInitData, templateCloudInitData, kubectlManifest, kubernetesManifest,
}

// maxModuleDepth bounds how deeply modules nest, and so how often a byte is walked over.
const maxModuleDepth = 32

type plan struct {
	src       text.Text
	root      *scope
	resources []*resource
	// referenced holds the addresses that something refers to. It is nil where the plan does not say.
	referenced map[string]bool
	// before is set where the resources are read as they are before the plan is applied.
	before bool
}

// resource is one instance of a resource or data source.
type resource struct {
	src   text.Text
	scope *scope
	// key is the index as an address spells it, such as [0] or ["a"], and empty without one.
	kind, name, key string
	at              text.Origin
	// unknown and sensitive mirror values, with true at each place that is so.
	values, unknown, sensitive gjson.Result
	recreated                  bool
}

// Read finds the node groups of a plan or state, as "show -json" prints it, or of a state file.
// For any other file it gives nil.
func Read(src text.Text) *carrier.File { return read(src, false) }

// ReadBefore finds the node groups that a plan starts from. For any other file, a state too, it gives nil.
func ReadBefore(src text.Text) *carrier.File { return read(src, true) }

func read(src text.Text, before bool) *carrier.File {
	s := src.String()
	if !text.Mentions(s, `"terraform_version"`, `"resource_changes"`, `"root_module"`) {
		return nil
	}
	if !json.Valid([]byte(s)) {
		return readLines(src, before)
	}
	return readPlan(src, before)
}

// readPlan takes valid JSON.
func readPlan(src text.Text, before bool) *carrier.File {
	top := fields(gjson.Parse(src.String()))
	p := &plan{src: src, before: before, root: &scope{config: &module{raw: top["configuration"].Get("root_module")}}}
	for _, change := range top["resource_changes"].ForEach {
		p.addChange(change)
	}
	for _, deferred := range top["deferred_changes"].ForEach {
		if item := deferred.Get("resource_change"); item.Get("change.after").IsObject() {
			p.addChange(item)
		}
	}
	switch {
	case len(p.resources) > 0 || top["resource_changes"].Get("0").Exists():
		// A data source that was read while planning is no change.
		p.addModule(top["prior_state"].Get("values.root_module"), true, 0)
	case before && top["planned_values"].Exists():
		p.addModule(top["prior_state"].Get("values.root_module"), false, 0)
	case before:
		return nil
	case top["planned_values"].Exists():
		p.addModule(top["planned_values"].Get("root_module"), false, 0)
	case top["format_version"].Exists() || top["values"].Get("root_module").Exists():
		p.addModule(top["values"].Get("root_module"), false, 0)
	case top["terraform_version"].Exists() && top["resources"].IsArray():
		p.addStateFile(top["resources"])
	default:
		return nil
	}
	if relevant := top["relevant_attributes"]; relevant.Exists() {
		p.referenced = map[string]bool{}
		for _, item := range relevant.ForEach {
			p.referenced[item.Get("resource").Str] = true
		}
	}
	file := &carrier.File{Groups: p.groups()}
	p.addManifests(file)
	p.addGaps(top, file)
	if top["configuration"].Exists() {
		file.Variables = variables(top["variables"])
	}
	return file
}

// variables gives those of a plan as a .tfvars.json file would hold them.
func variables(planned gjson.Result) string {
	var members []string
	for name, variable := range planned.ForEach {
		members = append(members, name.Raw+":"+cmp.Or(variable.Get("value").Raw, "null"))
	}
	return "{" + strings.Join(members, ",\n") + "}"
}

// fields splits an object in one pass. Unlike Result.Map it keeps the offsets of the members.
func fields(object gjson.Result) map[string]gjson.Result {
	members := map[string]gjson.Result{}
	for key, member := range object.ForEach {
		members[key.Str] = member
	}
	return members
}

func (p *plan) addChange(item gjson.Result) {
	if kindOf(item) == "" || item.Get("deposed").Exists() {
		return
	}
	change := fields(item.Get("change"))
	does := func(action string) bool { return change["actions"].Get(`#(=="` + action + `")`).Exists() }
	// What is being destroyed or forgotten has nothing after. The nodes of what is forgotten stay, so it is on neither side.
	switch {
	case p.before && change["before"].IsObject() && !does("forget"):
		p.add(item, item.Get("module_address").Str, change["before"]).sensitive = change["before_sensitive"]
	case !p.before && (change["after"].IsObject() && !does("forget") || does("create")):
		r := p.add(item, item.Get("module_address").Str, change["after"])
		r.unknown, r.sensitive = change["after_unknown"], change["after_sensitive"]
		r.recreated = does("create") && does("delete")
	}
}

func (p *plan) addModule(m gjson.Result, onlyData bool, depth int) {
	members := fields(m)
	for _, item := range members["resources"].ForEach {
		if kind := kindOf(item); kind != "" && (!onlyData || strings.HasPrefix(kind, "data.")) && !item.Get("deposed_key").Exists() {
			p.add(item, members["address"].Str, item.Get("values")).sensitive = item.Get("sensitive_values")
		}
	}
	for _, child := range members["child_modules"].ForEach {
		if depth < maxModuleDepth {
			p.addModule(child, onlyData, depth+1)
		}
	}
}

func (p *plan) addStateFile(resources gjson.Result) {
	for _, item := range resources.ForEach {
		kind := kindOf(item)
		if kind == "" {
			continue
		}
		members := fields(item)
		for _, one := range members["instances"].ForEach {
			if !one.Get("deposed").Exists() {
				r := p.place(kind, members["name"].Str, members["module"].Str, one.Get("index_key"))
				r.at, r.values = p.src.OriginAt(one.Index), one.Get("attributes")
			}
		}
	}
}

// kindOf gives one of kinds, or "".
func kindOf(item gjson.Result) string {
	kind := item.Get("type").Str
	if item.Get("mode").Str == "data" {
		kind = "data." + kind
	}
	if !slices.Contains(kinds, kind) {
		return ""
	}
	return kind
}

func (p *plan) add(item gjson.Result, moduleAddress string, values gjson.Result) *resource {
	r := p.place(kindOf(item), item.Get("name").Str, moduleAddress, item.Get("index"))
	r.at, r.values = p.src.OriginAt(cmp.Or(item.Get("address").Index, item.Index)), values
	return r
}

func (p *plan) place(kind, name, moduleAddress string, index gjson.Result) *resource {
	r := &resource{src: p.src, scope: p.root.descend(moduleAddress), kind: kind, name: name}
	switch index.Type {
	case gjson.String:
		r.key = "[" + strconv.Quote(index.Str) + "]"
	case gjson.Number:
		r.key = "[" + index.Raw + "]"
	}
	put(&r.scope.blocks, r.block(), r.key, r)
	p.resources = append(p.resources, r)
	return r
}

func (r *resource) block() string   { return r.kind + "." + r.name }
func (r *resource) address() string { return r.scope.prefix + r.block() + r.key }

// text gives a string attribute: empty where it is not set, and a hole where the plan does not show it.
func (r *resource) text(path string) text.Text {
	switch v := r.values.Get(path); {
	case v.Type == gjson.String:
		return r.unquoted(v)
	case r.unknown.Get(path).Type == gjson.True || !v.Exists() && r.sensitive.Get(path).Type == gjson.True:
		return text.Hole(r.at, r.block()+"."+path)
	}
	return text.Text{}
}

func (r *resource) unquoted(v gjson.Result) text.Text {
	return r.src.Slice(v.Index, v.Index+len(v.Raw)).Align(1, v.Str)
}

// known gives a string attribute if the plan shows it.
func (r *resource) known(path string) string { return r.values.Get(path).Str }

// strings gives the strings that a path leads to.
func (r *resource) strings(path string) []string {
	var all []string
	for _, item := range r.values.Get(path).Array() {
		all = append(all, item.Str)
	}
	return all
}

// stringMap gives an object of strings, with holes for those that the plan does not show.
func (r *resource) stringMap(object, unknown gjson.Result) *value.Value {
	m := value.NewMap(r.at)
	for key, v := range object.ForEach {
		if v.Type == gjson.String {
			field := value.NewString(r.unquoted(v))
			field.Key = r.src.OriginAt(key.Index)
			m.Put(key.Str, field)
		}
	}
	for key, v := range unknown.ForEach {
		if v.Type == gjson.True && key.Str != "" {
			m.Put(key.Str, value.NewUnknown(r.at, r.block()+"."+key.Str))
		}
	}
	return m
}

// planStart is how "show -json" starts its one line.
const planStart = `{"format_version"`

// readLines reads the plans in text that is no one JSON document. CI wrappers print their own lines around a plan,
// and Terragrunt prints one plan for each unit.
func readLines(src text.Text, before bool) *carrier.File {
	var file *carrier.File
	// A script or a page that quotes a plan is none.
	if s := src.String(); strings.HasPrefix(s, "#") && !strings.HasPrefix(s, "##[") {
		return nil
	}
	for line := range src.Lines() {
		if !strings.HasPrefix(line.String(), planStart) {
			continue
		}
		if !json.Valid([]byte(line.String())) {
			if isObject(src) && file == nil {
				break
			}
			return unreadable(line)
		}
		if next := readPlan(line, before); file == nil {
			file = next
		} else if next != nil {
			file.Groups = append(file.Groups, next.Groups...)
			file.Findings.Take(&next.Findings)
		}
	}
	if file == nil && isObject(src) {
		return unreadable(src)
	}
	return file
}

func isObject(src text.Text) bool { return strings.HasPrefix(strings.TrimSpace(src.String()), "{") }

func unreadable(src text.Text) *carrier.File {
	err := json.Unmarshal([]byte(src.String()), new(struct{}))
	at := src.Len()
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		at = int(syntax.Offset) - 1
	}
	return carrier.Unreadable(src, &value.SyntaxError{At: src.OriginAt(at), Message: err.Error()})
}
