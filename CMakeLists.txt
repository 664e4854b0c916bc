# The development build, driven by cmake-js. binding.gyp builds what ships.
cmake_minimum_required(VERSION 3.18)
project(gpuscope CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
find_package(Threads REQUIRED)

set(GPUSCOPE_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")
if(GPUSCOPE_SANITIZE)
  add_compile_options(-fsanitize=${GPUSCOPE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${GPUSCOPE_SANITIZE})
endif()

file(GLOB core_sources CONFIGURE_DEPENDS native/nvml/*.cpp native/sampler/*.cpp)
if(WIN32)
  list(FILTER core_sources EXCLUDE REGEX "_linux\\.cpp$")
else()
  list(FILTER core_sources EXCLUDE REGEX "_windows\\.cpp$")
endif()
add_library(gpuscope_core STATIC ${core_sources})
target_link_libraries(gpuscope_core PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(gpuscope_core PUBLIC NOMINMAX WIN32_LEAN_AND_MEAN)

file(GLOB addon_sources CONFIGURE_DEPENDS native/addon/*.cpp)
add_library(gpuscope MODULE ${addon_sources} ${CMAKE_JS_SRC})
set_target_properties(gpuscope PROPERTIES PREFIX "" SUFFIX ".node")
target_include_directories(gpuscope SYSTEM PRIVATE ${CMAKE_JS_INC})
target_link_libraries(gpuscope PRIVATE gpuscope_core ${CMAKE_JS_LIB})
target_compile_definitions(gpuscope PRIVATE
  NAPI_VERSION=8 NAPI_CPP_EXCEPTIONS NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS NODE_API_NO_EXTERNAL_BUFFERS_ALLOWED)
if(NOT WIN32)
  # Node exports its own copies of the standard library's inline functions. Bound to those, shared_ptr's
  # counting would be invisible to the thread sanitizer, which then reports races that are not there.
  target_link_options(gpuscope PRIVATE "LINKER:-z,nodelete" "LINKER:-Bsymbolic")
endif()
if(MSVC AND CMAKE_JS_NODELIB_DEF AND CMAKE_JS_NODELIB_TARGET)
  execute_process(COMMAND ${CMAKE_AR} /def:${CMAKE_JS_NODELIB_DEF} /out:${CMAKE_JS_NODELIB_TARGET} ${CMAKE_STATIC_LINKER_FLAGS})
endif()

add_subdirectory(native/simulator)

if(NOT WIN32)
  file(GLOB supervisor_sources CONFIGURE_DEPENDS native/supervisor/*.cpp)
  add_executable(gpuscope_supervisor ${supervisor_sources})
  set_target_properties(gpuscope_supervisor PROPERTIES RUNTIME_OUTPUT_DIRECTORY "$<TARGET_FILE_DIR:gpuscope>")
endif()

enable_testing()
file(GLOB test_sources CONFIGURE_DEPENDS test/native/*_test.cpp)
foreach(source ${test_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE gpuscope_core)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
