//go:build e2e

package rig

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const (
	pauseImage      = "localhost/kubernetes/pause:latest"
	registryAddress = "127.0.0.1:5000" // as in guest/pods/usr/lib/rig/registry.yml
	manifestType    = "application/vnd.oci.image.manifest.v1+json"
)

// containerImage is an OCI image with one layer.
type containerImage struct {
	manifest []byte
	blobs    map[string][]byte // the layer and the configuration, by digest
}

// containerImage builds an image of the guest's sh, cat and sleep, and of files. Its own command sleeps.
func (m *Machine) containerImage(files ...string) containerImage {
	m.t.Helper()
	const libraries = "lib/x86_64-linux-gnu/"
	content := map[string][]byte{}
	for to, from := range map[string]string{
		"bin/sh": "bin/dash", "bin/cat": "bin/cat", "bin/sleep": "bin/sleep",
		"lib/libc.so.6": libraries + "libc.so.6", "lib64/ld-linux-x86-64.so.2": libraries + "ld-linux-x86-64.so.2",
	} {
		data, err := os.ReadFile(filepath.Join(Tool(m.t, "guest"), "usr", from))
		check(m.t, err)
		content[to] = data
	}
	for _, name := range files {
		content[name] = nil
	}
	layer := tarOf(content)
	config := must(json.Marshal(object{
		"architecture": "amd64", "os": "linux",
		"config": object{"Cmd": []string{"/bin/sleep", "infinity"}},
		"rootfs": object{"type": "layers", "diff_ids": []string{digest(layer)}},
	}))
	return containerImage{
		blobs: map[string][]byte{digest(layer): layer, digest(config): config},
		manifest: must(json.Marshal(object{
			"schemaVersion": 2, "mediaType": manifestType,
			"config": descriptor("application/vnd.oci.image.config.v1+json", config),
			"layers": []object{descriptor("application/vnd.oci.image.layer.v1.tar", layer)},
		})),
	}
}

// archive returns the image as "ctr images import" takes it.
func (i containerImage) archive(name string) []byte {
	entry := descriptor(manifestType, i.manifest)
	entry["annotations"] = object{"io.containerd.image.name": name}
	files := map[string][]byte{
		"oci-layout": []byte(`{"imageLayoutVersion": "1.0.0"}`),
		"index.json": must(json.Marshal(object{"schemaVersion": 2, "manifests": []object{entry}})),
	}
	for _, blob := range append(slices.Collect(maps.Values(i.blobs)), i.manifest) {
		files["blobs/"+strings.Replace(digest(blob), ":", "/", 1)] = blob
	}
	return tarOf(files)
}

func digest(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func descriptor(mediaType string, data []byte) object {
	return object{"mediaType": mediaType, "digest": digest(data), "size": len(data)}
}

func tarOf(files map[string][]byte) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		must(0, w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(files[name]))}))
		must(w.Write(files[name]))
	}
	must(0, w.Close())
	return out.Bytes()
}

// registry is the front of the guest's real registry. It notes under which name each pull came.
type registry struct {
	mu    sync.Mutex
	hosts map[string]bool
	// demands and logins are by host.
	demands map[string]demand
	logins  map[string]map[string]bool
}

func registryTransport(s *sandbox) *http.Transport {
	return &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return s.dial(ctx, "", registryAddress)
	}}
}

func (r *registry) handler(s *sandbox) http.Handler {
	return r.guard(&httputil.ReverseProxy{
		Transport: registryTransport(s),
		ErrorLog:  log.New(io.Discard, "", 0),
		Rewrite: func(p *httputil.ProxyRequest) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.hosts[p.In.Host] = true
			p.SetURL(&url.URL{Scheme: "http", Host: registryAddress})
		},
	})
}

// PulledFrom lists, in order of name, which of the registry's names have let a request through.
func (m *Machine) PulledFrom() []string {
	m.registry.mu.Lock()
	defer m.registry.mu.Unlock()
	return slices.Sorted(maps.Keys(m.registry.hosts))
}

// Push builds an image with sh, cat and sleep, and puts it in the registry until the next reboot. It returns the
// image's name at RegistryHost. The machine needs Options.Pods, and must have booted.
func (m *Machine) Push(repository string) string {
	m.t.Helper()
	m.Exec("systemctl start rig-registry")
	client := &http.Client{Timeout: waitLimit, Transport: registryTransport(m.sandbox)}
	send := func(method, address, contentType string, body []byte) (location string, err error) {
		req := must(http.NewRequest(method, address, bytes.NewReader(body)))
		req.Header.Set("Content-Type", contentType)
		resp, err := client.Do(req)
		if err != nil {
			return "", err
		}
		defer resp.Body.Close()
		if resp.StatusCode >= http.StatusMultipleChoices {
			answer, _ := io.ReadAll(resp.Body)
			return "", fmt.Errorf("%s %s: %s: %s", method, address, resp.Status, answer)
		}
		return resp.Header.Get("Location"), nil
	}
	const api, binary = "http://" + registryAddress + "/v2/", "application/octet-stream"
	m.Until("the registry to start", func() bool {
		_, err := send(http.MethodGet, api, binary, nil)
		return err == nil
	})

	// A file named after the repository keeps the layer from being one that the node already has.
	image := m.containerImage(path.Join("etc", repository))
	for name, blob := range image.blobs {
		upload, err := send(http.MethodPost, api+repository+"/blobs/uploads/", binary, nil)
		check(m.t, err)
		_, err = send(http.MethodPut, upload+"&digest="+name, binary, blob)
		check(m.t, err)
	}
	_, err := send(http.MethodPut, api+repository+"/manifests/v1", manifestType, image.manifest)
	check(m.t, err)
	return RegistryHost + "/" + repository + ":v1"
}
