<?xml version="1.0" encoding="UTF-8"?>
<!-- A scenario for SIPp. It invites the daemon to record a call, plays caller.pcap as the customer, and hangs up. -->
<scenario name="SIPREC">
  <send retrans="500"><![CDATA[
    INVITE sip:voicegate@[remote_ip]:[remote_port] SIP/2.0
    Via: SIP/2.0/[transport] [local_ip]:[local_port];branch=[branch]
    From: <sip:sbc@[local_ip]>;tag=[call_number]
    To: <sip:voicegate@[remote_ip]>
    Call-ID: [call_id]
    CSeq: 1 INVITE
    Max-Forwards: 70
    Contact: <sip:sbc@[local_ip]:[local_port];transport=[transport]>;+sip.src
    Require: siprec
    X-Account: [account]
    Content-Type: multipart/mixed;boundary=part
    Content-Length: [len]

    --part
    Content-Type: application/sdp

    v=0
    o=- 1 1 IN IP4 [local_ip]
    s=-
    c=IN IP4 [media_ip]
    t=0 0
    m=audio [media_port] RTP/AVP 0
    a=sendonly
    a=label:1
    m=audio [media_port+2] RTP/AVP 0
    a=sendonly
    a=label:2

    --part
    Content-Type: application/rs-metadata+xml
    Content-Disposition: recording-session

    <recording xmlns="urn:ietf:params:xml:ns:recording:1">
    <datamode>complete</datamode>
    <participant participant_id="AQ=="><nameID aor="sip:5550100@carrier.example.net"/></participant>
    <participant participant_id="Ag=="><nameID aor="sip:7001@pbx.example.com"/></participant>
    <stream stream_id="Aw=="><label>1</label></stream>
    <stream stream_id="BA=="><label>2</label></stream>
    <participantstreamassoc participant_id="AQ=="><send>Aw==</send><recv>BA==</recv></participantstreamassoc>
    <participantstreamassoc participant_id="Ag=="><send>BA==</send><recv>Aw==</recv></participantstreamassoc>
    </recording>
    --part--
  ]]></send>
  <recv response="100" optional="true"/>
  <recv response="200" rrs="true"/>
  <send><![CDATA[
    ACK [next_url] SIP/2.0
    Via: SIP/2.0/[transport] [local_ip]:[local_port];branch=[branch]
    From: <sip:sbc@[local_ip]>;tag=[call_number]
    [last_To:]
    Call-ID: [call_id]
    CSeq: 1 ACK
    Max-Forwards: 70
    Content-Length: 0
  ]]></send>
  <nop><action><exec play_pcap_audio="caller.pcap"/></action></nop>
  <pause/>
  <send retrans="500"><![CDATA[
    BYE [next_url] SIP/2.0
    Via: SIP/2.0/[transport] [local_ip]:[local_port];branch=[branch]
    From: <sip:sbc@[local_ip]>;tag=[call_number]
    [last_To:]
    Call-ID: [call_id]
    CSeq: 2 BYE
    Max-Forwards: 70
    Content-Length: 0
  ]]></send>
  <recv response="200"/>
</scenario>
