//go:build e2e

package rig

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Node is the Node object that a machine's kubelet registered.
type Node struct {
	Name        string
	ProviderID  string
	Labels      map[string]string
	Annotations map[string]string
	// Taints leaves out the one that the cloud controller, which the rig lacks, would remove.
	Taints      []Taint
	Capacity    map[string]string
	Allocatable map[string]string

	port int
}

// Taint is a taint on a Node.
type Taint struct{ Key, Value, Effect string }

// String returns the taint as --register-with-taints takes it.
func (t Taint) String() string { return strings.TrimSuffix(t.Key+"="+t.Value, "=") + ":" + t.Effect }

func (m *Machine) nodePath() string { return "/api/v1/nodes/" + m.NodeName }

// joinedNode returns the Node once its kubelet has wholly started, and nil before. Registration alone
// proves little: kubelet checks its reservations, for one, only afterwards, and then exits.
func (m *Machine) joinedNode() (*Node, error) {
	if m.cluster == nil {
		return nil, errors.New("a ConfigOnly machine runs no kubelet; use Configured")
	}
	if err := m.cluster.signCertificates(m.NodeName); err != nil {
		return nil, err
	}
	type condition struct{ Type, Status, Message string }
	var n struct {
		Metadata struct{ Labels, Annotations map[string]string }
		Spec     struct {
			ProviderID string
			Taints     []Taint
		}
		Status struct {
			Capacity, Allocatable map[string]string
			Conditions            []condition
			DaemonEndpoints       struct{ KubeletEndpoint struct{ Port int } }
		}
	}
	if err := m.cluster.call(http.MethodGet, m.nodePath(), nil, &n); err != nil && !errors.Is(err, errNotFound) {
		return nil, err
	}
	up := func(c condition) bool {
		// User data may move the CNI directory away from the image's stand-in; the node has still joined.
		return c.Type == "Ready" && (c.Status == "True" || strings.HasPrefix(c.Message, "container runtime network not ready"))
	}
	if !slices.ContainsFunc(n.Status.Conditions, up) {
		return nil, nil
	}
	return &Node{
		Name: m.NodeName, ProviderID: n.Spec.ProviderID, Labels: n.Metadata.Labels, Annotations: n.Metadata.Annotations,
		Taints: slices.DeleteFunc(n.Spec.Taints, func(t Taint) bool {
			return t.Key == "node.cloudprovider.kubernetes.io/uninitialized"
		}),
		Capacity: n.Status.Capacity, Allocatable: n.Status.Allocatable,
		port: n.Status.DaemonEndpoints.KubeletEndpoint.Port,
	}, nil
}

// Configz waits for the node to join, and returns the KubeletConfiguration that kubelet reports.
// cgroupsPerQOS and enforceNodeAllocatable are the rig's values and not the user data's.
func (m *Machine) Configz() map[string]any {
	m.t.Helper()
	address := net.JoinHostPort(m.Instance.IPv4, strconv.Itoa(m.Node().port))
	client := &http.Client{Timeout: waitLimit, Transport: &http.Transport{
		// With serverTLSBootstrap off, kubelet signs its own certificate.
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: true, Certificates: []tls.Certificate{m.cluster.admin}},
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return m.sandbox.dial(ctx, "", address)
		},
	}}
	var answer struct{ KubeletConfig json.RawMessage }
	var last error
	err := poll(func() (bool, error) {
		last = fetchJSON(client, must(http.NewRequest(http.MethodGet, "https://"+address+"/configz", nil)), &answer)
		if errors.Is(last, errNotFound) {
			return false, last
		}
		return last == nil, m.cluster.signCertificates(m.NodeName)
	})
	if err != nil {
		check(m.t, fmt.Errorf("reading /configz: %w", errors.Join(err, last)))
	}
	var config map[string]any
	check(m.t, json.Unmarshal(answer.KubeletConfig, &config))
	return config
}
