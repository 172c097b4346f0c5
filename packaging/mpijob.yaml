# ddpbench under the Kubeflow MPI operator. Set the image, and the lines marked "set".
# The image is made with the Containerfile, from one that has ssh and sshd and runs as root.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: ddpbench
spec:
  slotsPerWorker: 8 # set: the GPUs of a node
  launcherCreationPolicy: WaitForWorkersReady
  runPolicy:
    backoffLimit: 0 # a second try would hide the first one's failure
    activeDeadlineSeconds: 1800
    cleanPodPolicy: None # the reports are in worker 0, until the job is deleted
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: launcher
              image: &image registry.example/ddpbench
              command: [bash, -ec]
              args:
                - |
                  # A worker's name reaches DNS some time after it is ready.
                  while read -r worker _; do
                    until getent hosts "$worker" >/dev/null; do sleep 1; done
                  done </etc/mpi/hostfile
                  export OMPI_MCA_plm_rsh_args="$OMPI_MCA_plm_rsh_args -p 2222 -o LogLevel=ERROR \
                    -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
                  # ssh drops the image's variables. Set NCCL's in this container's env.
                  for name in ${!NCCL_@} ${LD_LIBRARY_PATH:+LD_LIBRARY_PATH}; do
                    forwarded+=(-x "$name")
                  done
                  exec /opt/ddpbench/bin/mpirun --mca plm_rsh_no_tree_spawn 1 "${forwarded[@]}" \
                    /opt/ddpbench/bin/ddpbench --backend nccl \
                    --json /tmp/ddpbench.json --html /tmp/ddpbench.html \
                    --good-nodes /tmp/good-nodes --bad-nodes /tmp/bad-nodes
    Worker:
      replicas: 4 # set: the nodes to test
      restartPolicy: Never
      template:
        spec:
          affinity:
            podAntiAffinity: # one worker on each node
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchLabels:
                      training.kubeflow.org/job-name: ddpbench
                      training.kubeflow.org/job-role: worker
          containers:
            - name: worker
              image: *image
              command: [bash, -ec]
              args:
                - |
                  mkdir -p /run/sshd
                  exec /usr/sbin/sshd -De -f /dev/null -p 2222 -h /root/.ssh/id_rsa \
                    -o StrictModes=no -o UsePAM=yes -o AuthenticationMethods=publickey
              readinessProbe:
                tcpSocket: {port: 2222}
              securityContext:
                capabilities:
                  add: [IPC_LOCK, SYS_CHROOT] # for RDMA, and for sshd
              resources:
                limits:
                  nvidia.com/gpu: 8 # set: as slotsPerWorker; and add your RDMA devices
              volumeMounts:
                - {name: shm, mountPath: /dev/shm}
          volumes:
            - name: shm
              emptyDir: {medium: Memory}
