<system version="1">
  <!-- The simulator's first eight GPUs, behind one PCIe switch. NCCL drops those without a rank. -->
  <cpu numaid="0" arch="x86_64" vendor="AuthenticAMD" familyid="175" modelid="1">
    <pci busid="0000:18:00.0" class="0x060400" link_speed="16 GT/s" link_width="16">
      <pci busid="0000:1a:00.0" class="0x030200" link_speed="16 GT/s" link_width="16"/>
      <pci busid="0000:1d:00.0" class="0x030200" link_speed="16 GT/s" link_width="16"/>
      <pci busid="0000:20:00.0" class="0x030200" link_speed="16 GT/s" link_width="16"/>
      <pci busid="0000:23:00.0" class="0x030200" link_speed="16 GT/s" link_width="16"/>
      <pci busid="0000:26:00.0" class="0x030200" link_speed="16 GT/s" link_width="16"/>
      <pci busid="0000:29:00.0" class="0x030200" link_speed="16 GT/s" link_width="16"/>
      <pci busid="0000:2c:00.0" class="0x030200" link_speed="16 GT/s" link_width="16"/>
      <pci busid="0000:2f:00.0" class="0x030200" link_speed="16 GT/s" link_width="16"/>
    </pci>
  </cpu>
</system>
