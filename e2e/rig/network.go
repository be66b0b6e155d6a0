//go:build e2e

package rig

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
)

// The names that a machine can resolve. Each is an address on the machine's own loopback interface,
// but outside 127.0.0.0/8, which programs never send to a proxy.
const (
	// APIServerHost is the cluster's endpoint.
	APIServerHost = "api.eks.rig.test"
	// AWSHost serves every AWS API, over HTTPS.
	AWSHost = "aws.rig.test"
	// WebHost serves Options.Web, over HTTP and HTTPS.
	WebHost = "web.rig.test"
	// RegistryHost and MirrorHost are two names, over HTTPS, of the registry that Push fills.
	RegistryHost = "registry.rig.test"
	MirrorHost   = "mirror.rig.test"
	// PrivateMirrorHost is a third name of it, with a certificate from PrivateCA.
	PrivateMirrorHost = "private.rig.test"
	// ECRHost is a fourth. A test puts it in the place of a private ECR registry, once the user data is rendered.
	ECRHost = "ecr.rig.test"
	// ProxyURL is the machine's forward proxy. Nothing uses it unless user data says so.
	ProxyURL = "http://" + proxyHost + ":" + proxyPort
	// MetadataAddress is the metadata service. The guest's environment points programs to it.
	// nodeadm treats "localhost" as it does EC2's address; with any other name it would read the
	// proxy variables once, before user data has set them.
	MetadataAddress = "localhost:" + metadataPort

	metadataPort = "1338"

	proxyHost = "proxy.rig.test"
	proxyPort = "3128"

	apiServerIP = "192.0.2.1"
	awsIP       = "192.0.2.2"
	webIP       = "192.0.2.3"
	proxyIP     = "192.0.2.4"
	registryIP  = "192.0.2.5"
	privateIP   = "192.0.2.6"
)

var hosts = map[string]string{
	APIServerHost: apiServerIP, AWSHost: awsIP, WebHost: webIP, proxyHost: proxyIP,
	RegistryHost: registryIP, MirrorHost: registryIP, ECRHost: registryIP, PrivateMirrorHost: privateIP,
}

// openServers puts the mocks into the network namespace of the current boot.
func (m *Machine) openServers() error {
	s := m.sandbox
	public := amazonCA().serverConfig(AWSHost, WebHost, RegistryHost, MirrorHost, ECRHost)
	web := m.options.Web
	if web == nil {
		web = http.NotFoundHandler()
	}
	err := errors.Join(
		s.serve("127.0.0.1:"+metadataPort, nil, m.Metadata.handler()),
		s.serve(awsIP+":443", public, m.outside(http.HandlerFunc(m.AWS.serve))),
		s.serve(webIP+":443", public, m.outside(web)),
		s.serve(webIP+":80", nil, m.outside(web)),
		s.serve(registryIP+":443", public, m.outside(m.registry.handler(s))),
		s.serve(privateIP+":443", privateCA().serverConfig(PrivateMirrorHost), m.outside(m.registry.handler(s))),
		s.serve(proxyIP+":"+proxyPort, nil, m.Proxy.handler(s)),
	)
	if err != nil || m.cluster == nil {
		return err
	}
	l, err := s.listen(apiServerIP + ":443")
	if err == nil {
		go m.cluster.relay(l)
	}
	return err
}

// outside guards a server that is beyond the VPC.
func (m *Machine) outside(h http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if from, _, _ := net.SplitHostPort(r.RemoteAddr); m.options.ProxyOnly && from != proxyIP {
			panic(http.ErrAbortHandler)
		}
		h.ServeHTTP(w, r)
	})
}

// serve runs an HTTP server, with TLS if there is a config, until the sandbox stops.
func (s *sandbox) serve(address string, config *tls.Config, h http.Handler) error {
	l, err := s.listen(address)
	if err != nil {
		return err
	}
	if config != nil {
		l = tls.NewListener(l, config)
	}
	server := &http.Server{Handler: h, ReadHeaderTimeout: waitLimit, ErrorLog: log.New(io.Discard, "", 0)}
	s.servers = append(s.servers, server)
	go func() { _ = server.Serve(l) }()
	return nil
}

// relay carries each connection from a machine's namespace to the API server's.
func (c *controlPlane) relay(l net.Listener) {
	for {
		client, err := l.Accept()
		if err != nil {
			return
		}
		server, err := c.dial(context.Background(), "", apiServerAddress)
		if err != nil {
			_ = client.Close()
			continue
		}
		go splice(client, server)
	}
}

// splice copies both ways until either side ends, and closes both.
func splice(a, b net.Conn) {
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go pipe(a, b)
	pipe(b, a)
}
