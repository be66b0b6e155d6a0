package diagnose

// The sources of signatures. A path is a file of that repository, and a number is one of its issues.
const (
	srcAMI        = "awslabs/amazon-eks-ami "
	srcNodeadm    = srcAMI + "nodeadm/"
	srcAL2        = srcAMI + "templates/al2/runtime/"
	srcLocalDisks = srcAMI + "templates/al2023/runtime/bin/setup-local-disks"
	srcKubelet    = "kubernetes/kubernetes "
	srcKit        = "bottlerocket-os/bottlerocket-core-kit sources/"
	srcUnits      = "bottlerocket-os/bottlerocket-core-kit packages/os/"
	srcCNI        = "aws/amazon-vpc-cni-k8s "
	srcContainerd = "containerd/containerd "
	srcCloudInit  = "canonical/cloud-init cloudinit/"
	srcSystemd    = "systemd/systemd src/core/"
	srcBotocore   = "boto/botocore botocore/exceptions.py"
	srcKarpenter  = "aws/karpenter-provider-aws "
	srcModule     = "terraform-aws-modules/terraform-aws-eks "
	srcShipped    = "nodeboot internal/shipped/scripts/"
	srcGuide      = "awsdocs/amazon-eks-user-guide latest/ug/troubleshooting/troubleshooting.adoc"
)

const (
	// bystanders are programs whose errors look like the node's but never keep it out, the text of scripts,
	// and what nodeboot's own scripts say of a step that they go on without.
	bystanders = "amazon-ssm-agent|ssm-agent-worker|CredentialRefresher|SSM Agent|amazon-cloudwatch-agent|fluent-bit[|" +
		"echo nodeboot:|Write-Host nodeboot:|+ echo|+ grep|_CMDLINE|; going on"
	// notOutput are lines that cannot be a script's own.
	notOutput = "systemd[|systemd:|kernel:|kubelet[|containerd[|[DEBUG]|[WARNING]|[INFO]|Cloud-init v.|ci-info:|[ OK ]|sshd[|" +
		"chronyd[|dhclient[|audit["
	// firstLines come once in each boot.
	firstLines = "Linux version |running init at"
)

// progressSignatures show how far a boot got, and on what kind of node.
var progressSignatures = []signature{
	{match: "Cloud-init v.|Linux version & running|gcc|finished at", proves: booted, source: srcCloudInit + "cmd/main.py"},
	{match: "amzn2.|Cloud-init v. 19.3-|[eks-bootstrap]", not: "amzn2023", sets: onAL2, source: srcAL2 + "bootstrap.sh"},
	{
		match: "amzn2023|Amazon Linux 2023|Cloud-init v. 22.2.2|nodeadm-config|nodeadm-run|EKS Nodeadm|init/init.go|" +
			"AL2023-based",
		not:    "could not be found|service not found",
		sets:   onAL2023,
		source: srcAMI + "templates/al2023/runtime/rootfs/etc/systemd/system",
	},
	{match: "Bottlerocket OS|early-boot-config|sundog[|pluto[|host-ctr[", sets: onBottlerocket, source: srcKit + "api"},
	{match: "EC2Launch|Windows is Ready to use|Start-EKSBootstrap", sets: onWindows, source: srcModule + "#717"},
	{match: "<script> tag was not provided", sets: noScriptTag | onWindows, source: srcModule + "#717"},
	{
		match: "[eks-bootstrap]|+ /etc/eks/bootstrap.sh", sets: bootstrapStarted, proves: bootstrapRuns,
		source: srcAL2 + "bootstrap.sh",
	},
	{match: "Instances failed to join the kubernetes cluster", sets: eksGaveUp, source: srcGuide},
	{
		match:  "waiting for EKS Node Group ( & Error",
		sets:   eksGaveUp,
		source: "hashicorp/terraform-provider-aws internal/service/eks/node_group.go",
	},
	{match: "Exited with error on line", sets: bootstrapExited, source: srcAL2 + "bootstrap.sh"},
	{match: "failed to run Kubelet|failed to construct kubelet dep", sets: flagsParsed, source: srcServer},
	{match: "nodeboot: cluster", sets: looksUpCluster, source: srcShipped + "discover.sh"},
	{match: "Finished cloud-final|Failed to start cloud-final", sets: scriptsEnded, source: srcSystemd + "job.c"},
	{match: cloudInitEnds, sets: scriptsEnded, source: srcCloudInit + "cmd/main.py"},
	{match: "Failed to start|Dependency failed for", sets: unitFailed, source: srcSystemd + "job.c"},
	{
		match:  "Instance details populated|retrieved PrivateDnsName",
		proves: identified,
		source: srcNodeadm + "cmd/nodeadm/init/init.go, " + srcAL2 + "bin/private-dns-name",
	},
	{match: "done! & init.go", proves: configured, sets: nodeadmDone, source: srcNodeadm + "cmd/nodeadm/init/init.go"},
	{
		match:  "Finished nodeadm-config|Finished EKS Nodeadm Config|Finished nodeadm-co",
		proves: configured, sets: nodeadmDone,
		source: srcSystemd + "job.c",
	},
	{match: "Daemon is running & name: kubelet", not: "Ensuring", proves: bootstrapped, source: srcNodeadm + "cmd/nodeadm/init"},
	{
		match:  "Finished nodeadm-run|Finished EKS Nodeadm Run|OK ] Started Kubelet",
		proves: bootstrapped,
		source: srcSystemd + "job.c",
	},
	{match: "[eks-bootstrap] INFO: complete!", proves: bootstrapped, source: srcAL2 + "bootstrap.sh"},
	{match: "multi-user.target.wants/kubelet.service & Created symlink", proves: bootstrapped, source: "systemctl enable"},
	{match: "Started kubelet & server.go", proves: kubeletUp, source: srcKubelet + "cmd/kubelet/app/server.go"},
	{
		match:  "Attempting to register node|Unable to register node",
		proves: kubeletUp,
		source: srcKubelet + "pkg/kubelet/kubelet_node_status.go",
	},
	{
		match:  "Successfully registered node|was previously registered|event: Registered Node",
		proves: registered,
		source: srcKubelet + "pkg/kubelet/kubelet_node_status.go",
	},
	{
		match: "KubeletNotReady|KubeletHasSufficientMemory", not: "setters.go",
		proves: registered,
		source: srcKubelet + "pkg/kubelet/nodestatus/setters.go",
	},
	{
		match:  "returns sandbox id|Started container aws-node|Starting L-IPAMD & aws-node|kube-proxy|L-IPAMD",
		proves: systemPodRan,
		source: srcContainerd + "internal/cri/instrument, " + srcCNI + "cmd/aws-k8s-agent",
	},
	{
		match: "event=NodeReady|Recording NodeReady event|as it just became ready|status is now: NodeReady|" +
			"kubelet is posting ready status",
		proves: ready,
		source: srcKubelet + "pkg/kubelet/nodestatus/setters.go",
	},
	{
		match:  "cni plugin not initialized|cni config uninitialized|NetworkPluginNotReady|NotReady <none>",
		sets:   waitsForCNI,
		source: srcKubelet + "pkg/kubelet/kubelet.go",
	},
	{
		match:  "READY STATUS RESTARTS|DESIRED CURRENT READY|Non-terminated Pods:",
		sets:   listsPods,
		source: srcKubelet + "pkg/printers/internalversion",
	},
	{
		match: "aws-node|cilium|calico-node|weave-net|flannel|antrea|L-IPAMD", not: "aws-node not found|aws-node-termination",
		sets:   hasCNIPod,
		source: srcCNI + "config/master/aws-k8s-cni.yaml",
	},
}
