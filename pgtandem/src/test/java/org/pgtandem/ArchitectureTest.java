package org.pgtandem;

import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAnyPackage;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.pgtandem.internal.mapping.TargetName;

class ArchitectureTest {
    private static final String INTERNAL = "org.pgtandem.internal.";

    /** Each group of packages, with the groups that it may use. Inside a group, packages may use each other freely. */
    private static final Map<String, List<String>> MAY_USE = Map.ofEntries(
            Map.entry("util", List.of()),
            Map.entry("pg", List.of("util")),
            Map.entry("schema", List.of("util", "pg")),
            Map.entry("runtime", List.of("util", "pg")),
            Map.entry("source", List.of("util", "pg", "schema", "runtime")),
            Map.entry("mapping", List.of("util", "pg", "schema", "runtime", "source")),
            Map.entry("target", List.of("util", "pg", "schema", "runtime", "source", "mapping")),
            Map.entry("fence", List.of("util", "pg", "runtime", "source", "mapping")),
            Map.entry("check", List.of("util", "pg", "runtime", "source", "mapping", "target", "fence")),
            Map.entry(
                    "subscription",
                    List.of("util", "pg", "schema", "runtime", "source", "mapping", "target", "fence", "check")),
            Map.entry("stream", List.of("util", "pg", "schema", "runtime", "source", "mapping", "check")),
            Map.entry("sink", List.of("util", "pg", "schema", "runtime", "source", "mapping", "target")));

    private static final JavaClasses CLASSES = new ClassFileImporter()
            .withImportOption(location -> !location.contains("/test-classes/"))
            .importPackages("org.pgtandem");

    static Stream<String> groups() {
        return MAY_USE.keySet().stream().sorted();
    }

    @ParameterizedTest
    @MethodSource("groups")
    void aGroupUsesOnlyTheGroupsThatItMay(String group) {
        String[] forbidden = groups().filter(
                        other -> !other.equals(group) && !MAY_USE.get(group).contains(other))
                .map(other -> INTERNAL + other + "..")
                .toArray(String[]::new);
        noClasses()
                .that()
                .resideInAPackage(INTERNAL + group + "..")
                .should()
                .dependOnClassesThat(resideInAnyPackage(forbidden).or(resideInAnyPackage("org.pgtandem")))
                .check(CLASSES);
    }

    @Test
    void everyInternalClassIsInAGroup() {
        assertThat(CLASSES.stream()
                        .map(each -> each.getPackageName())
                        .filter(name -> name.startsWith(INTERNAL))
                        .map(name -> name.substring(INTERNAL.length()).replaceFirst("\\..*", ""))
                        .distinct())
                .containsExactlyInAnyOrderElementsOf(MAY_USE.keySet());
    }

    /** The sink writes through the same code, and has no subscription. */
    @Test
    void writingRowsUsesNoSubscriptionState() {
        noClasses()
                .that()
                .resideInAPackage(INTERNAL + "target.write")
                .should()
                .dependOnClassesThat()
                .resideInAPackage(INTERNAL + "target.store")
                .check(CLASSES);
    }

    @Test
    void theInventorySharesNoSelectionLogicWithTheCopy() {
        noClasses()
                .that()
                .resideInAPackage(INTERNAL + "check.inventory")
                .should()
                .dependOnClassesThat()
                .haveNameMatching(
                        "org\\.pgtandem\\.internal\\.(pg\\.catalog\\.(Tables|Relations?|Selection|Sequences)(\\$.*)?"
                                + "|(source(?!\\.(DdlMode|TableLayout))|target\\.(schema|extension|sequence|ddl))\\..*)")
                .check(CLASSES);
    }

    @Test
    void theBuiltInFormatsUseOnlyWhatIsExported() {
        noClasses()
                .that()
                .resideInAPackage(INTERNAL + "stream.format")
                .should()
                .dependOnClassesThat()
                .resideOutsideOfPackages(
                        INTERNAL + "stream.format",
                        "org.pgtandem.output",
                        "org.pgtandem.model",
                        "java..",
                        "com.fasterxml..",
                        "org.jspecify..")
                .check(CLASSES);
    }

    /** The packages under {@code target} read such names from the target's catalog and from stored state. */
    @Test
    void targetNamesAreMadeOnlyByTheMappingOrReadFromTheTarget() {
        noClasses()
                .that()
                .resideOutsideOfPackages(INTERNAL + "mapping", INTERNAL + "target..")
                .should()
                .callConstructor(TargetName.class, String.class, String.class)
                .check(CLASSES);
    }

    @Test
    void theLibraryNeverEndsTheProcess() {
        noClasses()
                .should()
                .callMethod(System.class, "exit", int.class)
                .orShould()
                .callMethod(Runtime.class, "halt", int.class)
                .check(CLASSES);
    }
}
