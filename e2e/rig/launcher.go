//go:build e2e

package rig

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/textproto"

	"github.com/nodeboot/nodeboot/target"
)

// launcherConfigs are NodeConfigs of the shape that each launcher adds.
var launcherConfigs = map[target.Launch]string{
	target.Managed: `apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster: {name: "@NAME@", apiServerEndpoint: "@ENDPOINT@", certificateAuthority: "@CA@", cidr: "@CIDR@"}
  kubelet:
    config: {maxPods: 17, clusterDNS: [10.100.0.10]}
    flags: ["--node-labels=eks.amazonaws.com/nodegroup=web,eks.amazonaws.com/capacityType=ON_DEMAND"]
`,
	target.Karpenter: `apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
metadata: {}
spec:
  cluster: {name: "@NAME@", apiServerEndpoint: "@ENDPOINT@", certificateAuthority: "@CA@", cidr: "@CIDR@"}
  containerd: {}
  instance: {localStorage: {}}
  kubelet:
    config:
      maxPods: 23
      clusterDNS: [10.100.0.10]
      registerWithTaints: [{key: karpenter.sh/unregistered, effect: NoExecute}]
    flags: ['--node-labels="karpenter.sh/nodepool=default,karpenter.sh/capacity-type=spot"']
`,
}

// Launched merges the launcher's NodeConfig into MIME user data, EKS's first and Karpenter's last, with the
// standard library and none of nodeboot's code.
func Launched(t TB, launch target.Launch, userData []byte) []byte {
	t.Helper()
	if !launch.Merges() {
		return userData
	}
	merged := bytes.NewBufferString("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n")
	w := multipart.NewWriter(merged)
	check(t, w.SetBoundary("//"))
	add := func(contentType string, body io.Reader) {
		part, err := w.CreatePart(textproto.MIMEHeader{"Content-Type": {contentType}})
		check(t, err)
		_, err = io.Copy(part, body)
		check(t, err)
	}
	own := bytes.NewReader(Fill(launcherConfigs[launch]))
	if launch == target.Managed {
		add("application/node.eks.aws", own)
	}
	message, err := mail.ReadMessage(bytes.NewReader(userData))
	check(t, err)
	_, params, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	check(t, err)
	for parts := multipart.NewReader(message.Body, params["boundary"]); ; {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			break
		}
		check(t, err)
		add(part.Header.Get("Content-Type"), part)
	}
	if launch == target.Karpenter {
		add("application/node.eks.aws", own)
	}
	check(t, w.Close())
	return bytes.ReplaceAll(merged.Bytes(), []byte("\r"), nil)
}
