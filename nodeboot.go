// Package nodeboot renders, checks, explains, compares and migrates the user data of Amazon EKS worker nodes.
//
// All of it rests on one model of what a node does at boot. The package needs no AWS account, never executes what
// it reads, and does no I/O but through the fs.FS that it is handed. Its functions may be called concurrently.
package nodeboot

import (
	"errors"
	"fmt"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/secret"
)

// RefusedError is an input that has errors. Any other error of this package is a wrong call.
type RefusedError struct {
	// Findings holds the errors, and the warnings and notes beside them.
	Findings []diag.Finding
}

// Error lists the errors, one to a line.
func (e *RefusedError) Error() string {
	var lines []string
	for _, f := range e.Findings {
		if f.Severity == diag.Error {
			lines = append(lines, fmt.Sprintf("%s; %s", f, f.Fix))
		}
	}
	return strings.Join(lines, "\n")
}

// Rules lists every rule by name.
func Rules() []diag.Rule { return finding.Catalogue() }

// public turns the loader's refusal into a *RefusedError, and masks the secrets in any other error.
func public(err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[load.Refusal](err); ok {
		return &RefusedError{refusal}
	}
	message := err.Error()
	if secret.Hide(&message); message != err.Error() {
		return errors.New(message)
	}
	return err
}

// withheld stands for the text of a file outside the repository.
const withheld = "<outside the repository>"

// each converts the items of a list. The result is never nil, so that JSON has [] for it.
func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
