package org.pgtandem;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ArchitectureTest {
    /** Each package may use only those before it. */
    private static final List<String> LAYERS = List.of(
            "model",
            "connect",
            "catalog",
            "output",
            "format",
            "destination",
            "state",
            "source",
            "extension",
            "fence",
            "schema",
            "belongings",
            "decode",
            "batch",
            "sequence",
            "ddl",
            "apply",
            "compare",
            "inventory",
            "copy",
            "check",
            "engine",
            "verify",
            "cutover",
            "stream",
            "sink");

    private final JavaClasses classes = new ClassFileImporter()
            .withImportOption(location -> !location.contains("/test-classes/"))
            .importPackages("org.pgtandem");

    @Test
    void packagesDependOneWay() {
        for (int index = 0; index < LAYERS.size(); index++) {
            String[] later = Stream.concat(
                            LAYERS.stream().skip(index + 1L).map(layer -> "org.pgtandem." + layer),
                            Stream.of("org.pgtandem"))
                    .toArray(String[]::new);
            noClasses()
                    .that()
                    .resideInAPackage("org.pgtandem." + LAYERS.get(index))
                    .should()
                    .dependOnClassesThat()
                    .resideInAnyPackage(later)
                    .check(classes);
        }
    }

    @Test
    void theInventorySharesNoSelectionLogicWithTheCopy() {
        noClasses()
                .that()
                .resideInAPackage("org.pgtandem.inventory")
                .should()
                .dependOnClassesThat()
                .haveNameMatching(
                        "org\\.pgtandem\\.(catalog\\.(Tables|Relations?|Selection|Sequences)(\\$.*)?|(schema|source|extension|sequence|ddl)\\..*)")
                .check(classes);
    }

    @Test
    void theBuiltInFormatsUseOnlyWhatIsExported() {
        noClasses()
                .that()
                .resideInAPackage("org.pgtandem.format")
                .should()
                .dependOnClassesThat()
                .resideOutsideOfPackages(
                        "org.pgtandem.format",
                        "org.pgtandem.output",
                        "org.pgtandem.model",
                        "java..",
                        "com.fasterxml..",
                        "org.jspecify..")
                .check(classes);
    }

    @Test
    void theLibraryNeverEndsTheProcess() {
        noClasses()
                .should()
                .callMethod(System.class, "exit", int.class)
                .orShould()
                .callMethod(Runtime.class, "halt", int.class)
                .check(classes);
    }
}
