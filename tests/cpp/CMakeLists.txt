find_package(GTest REQUIRED)
include(GoogleTest)

add_executable(runtime_test runtime_test.cpp)
target_link_libraries(runtime_test PRIVATE anymetal GTest::gtest_main GTest::gmock)
gtest_discover_tests(runtime_test DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT ANYMETAL_CACHE_DIR=)

add_executable(saxpy_example "${PROJECT_SOURCE_DIR}/examples/saxpy.cpp")
target_link_libraries(saxpy_example PRIVATE anymetal)
add_test(NAME saxpy_example COMMAND saxpy_example)
set_tests_properties(saxpy_example PROPERTIES ENVIRONMENT ANYMETAL_CACHE_DIR=)
