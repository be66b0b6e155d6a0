//go:build e2e

package rig

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	_ "embed"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"sync"
)

const (
	apiServerAddress     = "127.0.0.1:6443"
	authenticatorAddress = "127.0.0.1:21362" // as in host/webhook.yaml
)

var (
	//go:embed host/control-plane.sh
	controlPlaneScript string
	//go:embed host/webhook.yaml
	webhookConfig []byte

	errNotFound = errors.New("not found")
)

// controlPlane is etcd and kube-apiserver in a sandbox. Machines reach it through a relay.
type controlPlane struct {
	*sandbox
	authenticator
	admin  tls.Certificate
	client *http.Client
}

var theControlPlane = sync.OnceValues(func() (*controlPlane, error) {
	scratch, err := theScratch()
	if err != nil {
		return nil, err
	}
	all := must(dependencies())
	ca := clusterCA()
	directory, err := scratch.newDirectory("control-plane", map[string][]byte{
		"ca.pem":       ca.pem(),
		"server.pem":   keyPairPEM(ca.issue(pkix.Name{CommonName: "kube-apiserver"}, APIServerHost, apiServerIP)),
		"webhook.yaml": webhookConfig,
	})
	if err != nil {
		return nil, err
	}
	c := &controlPlane{admin: ca.issue(pkix.Name{CommonName: "admin", Organization: []string{"system:masters"}})}
	c.sandbox, err = startSandbox("control-plane", directory, controlPlaneScript, []string{
		"ETCD=" + filepath.Join(all["etcd"].directory, all["etcd"].program),
		"KUBE_APISERVER=" + filepath.Join(all["kube-apiserver"].directory, all["kube-apiserver"].program),
		"API_ADDRESS=" + apiServerIP,
		"SERVICE_CIDR=" + Cluster().CIDR,
	})
	if err != nil {
		return nil, err
	}
	c.client = &http.Client{Timeout: waitLimit, Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: ca.pool(), Certificates: []tls.Certificate{c.admin}},
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return c.dial(ctx, "", apiServerAddress)
		},
	}}
	if err := errors.Join(c.serve(authenticatorAddress, nil, &c.authenticator), c.proceed()); err != nil {
		return nil, err
	}
	if err := poll(func() (bool, error) { return c.call(http.MethodGet, "/readyz", nil, nil) == nil, c.alive() }); err != nil {
		return nil, fmt.Errorf("the control plane is not ready: %w\n%s", err, lastLines(c.console.String(), 20))
	}
	return c, nil
})

// call sends in, and decodes the answer into out. Either may be nil.
func (c *controlPlane) call(method, path string, in, out any) error {
	var body []byte
	if in != nil {
		body = must(json.Marshal(in))
	}
	req := must(http.NewRequest(method, Cluster().Endpoint+path, bytes.NewReader(body)))
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	return fetchJSON(c.client, req, out)
}

func fetchJSON(client *http.Client, req *http.Request, out any) error {
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	switch {
	case err != nil:
		return err
	case resp.StatusCode == http.StatusNotFound:
		return errNotFound
	case resp.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s: %s", req.Method, req.URL.Path, resp.Status, body)
	case out == nil:
		return nil
	}
	return json.Unmarshal(body, out)
}

// signCertificates approves and signs what a node has asked for, as EKS does.
func (c *controlPlane) signCertificates(node string) error {
	const path = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
	var list struct {
		Items []struct {
			Metadata struct{ Name string }
			Spec     struct {
				Username string
				Request  []byte
			}
			Status struct{ Certificate []byte }
		}
	}
	if err := c.call(http.MethodGet, path, nil, &list); err != nil {
		return err
	}
	for _, item := range list.Items {
		block, _ := pem.Decode(item.Spec.Request)
		if item.Spec.Username != nodeUser(node) || item.Status.Certificate != nil || block == nil {
			continue
		}
		r, err := x509.ParseCertificateRequest(block.Bytes)
		if err != nil {
			return err
		}
		cert := clusterCA().sign(&x509.Certificate{Subject: r.Subject, DNSNames: r.DNSNames, IPAddresses: r.IPAddresses}, r.PublicKey)
		patch := func(subresource string, status object) error {
			return c.call(http.MethodPatch, path+"/"+item.Metadata.Name+"/"+subresource, object{"status": status}, nil)
		}
		if err := patch("approval", object{"conditions": []object{{"type": "Approved", "status": "True"}}}); err != nil {
			return err
		}
		if err := patch("status", object{"certificate": certificatePEM(cert)}); err != nil {
			return err
		}
	}
	return nil
}

// object is a free-form JSON object.
type object = map[string]any

func writeJSON(w http.ResponseWriter, status int, v object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v)
}
