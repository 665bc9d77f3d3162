//! `process-conf.xml`, `config.properties` and a mapping file, parted by NUL bytes. Whatever `init` makes of them is a
//! configuration that loads.

#![no_main]

use loadwatch::config::Config;
use loadwatch_fuzz::{file, seed};

const SEED: &str = r#"<!DOCTYPE beans><beans>
<bean id="base" abstract="true" class="x.ProcessRunner"><property name="configOverrideMap"><map>
<entry key="process.mappingFile" value="map.sdl"/><entry key="process.operation" value="upsert"/></map></property></bean>
<bean id="a" parent="base"><property name="name"><value>R&amp;D</value></property>
<property name="configOverrideMap"><map merge="true"><entry key="sfdc.entity" value="Lead"/>
<entry key="sfdc.externalIdField" value="Key__c"/></map></property></bean>
<bean id="b" class="x.ProcessRunner"><property name="configOverrideMap"><props>
<prop key="process.outputSuccess">C:\out\ok.csv</prop><prop key="process.outputError"><![CDATA[C:\out\[bad].csv]]></prop>
</props></property></bean></beans>"#;
const PROPERTIES: &str = "# a\nprocess.statusOutputDirectory = st\\u00e4tus\\\n  /x\nsfdc.entity:Contact\n";
const MAPPING: &str = "EXT\\ ID=Key__c\nNAME=LastName, Title\n\"x\"=Rating\n";

libfuzzer_sys::fuzz_target!(init: seed("init", [[SEED, PROPERTIES, MAPPING].join("\0")]), |input: &[u8]| {
    let mut parts = input.splitn(3, |byte| *byte == 0);
    let [xml, ..] = ["process-conf.xml", "config.properties", "map.sdl"].map(|name| file(name, parts.next().unwrap_or(&[])));
    let Ok(drafts) = loadwatch::init::from_process_conf(&xml) else { return };
    let draft = loadwatch::init::render(&drafts);
    if let Err(error) = Config::load(&file("loadwatch.toml", &draft)) {
        panic!("{error:#}\n{draft}");
    }
});
