package inplace

import (
	"errors"
	"io/fs"

	"github.com/nodeboot/nodeboot/internal/edit"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/migrate"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/target"
)

// ModuleInputs gives the edits that turn pre_bootstrap_user_data and bootstrap_extra_args, which terraform-aws-modules/eks
// drops on AL2023, into parts of cloudinit_pre_nodeadm: a NodeConfig for the settings, and a script for the rest.
// Where the module writes the bootstrap, post_bootstrap_user_data goes into cloudinit_post_nodeadm. An input of the
// defaults is edited there, or with inEntry is overridden for this group alone. The edits are not proved.
func ModuleInputs(fsys fs.FS, group *load.Booted, inEntry bool) ([]edit.Edit, error) {
	if group.Carried == nil || group.Carried.Source.Module == nil || !group.Carried.Source.Module.OwnTemplate {
		return nil, errors.New("the group's user data is not written by terraform-aws-modules/eks")
	}
	p, m := newPlanner(fsys, group), group.Carried.Source.Module
	p.inEntry, p.repairs = inEntry, true
	names := []string{preInput, argsInput}
	if m.Bootstraps {
		names = append(names, postInput)
	}
	if _, err := p.moduleInputs(m, m.Bootstraps || m.Inputs[argsInput].Text.Len() > 0, names...); err != nil {
		return nil, err
	}
	if err := p.addToEntry(m.Entry); err != nil {
		return nil, err
	}
	return p.edits, nil
}

// KubeletConfigEdits gives the edits that turn a script's literal edits of AL2's kubelet-config.json into a NodeConfig.
// At is a place in one of them; all that are in the same text go together. The edits are not proved.
func KubeletConfigEdits(fsys fs.FS, group *load.Booted, at text.Origin) ([]edit.Edit, error) {
	p := newPlanner(fsys, group)
	p.repairs = true
	t, err := p.templateAt(at)
	if err != nil {
		return nil, err
	}
	if err := p.rewrite(t, target.Managed, migrate.SeparateConfigEdits); err != nil {
		return nil, err
	}
	if len(p.edits) == 0 {
		return nil, errors.New("no statement does nothing but edit the file")
	}
	return p.edits, nil
}
